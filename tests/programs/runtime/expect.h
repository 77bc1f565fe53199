// What the self-checking runtime tests share. Each program holds several cases, and its argument names one.
#pragma once
#include <cuda_runtime.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

#define EXPECT(...) \
    do { if (!(__VA_ARGS__)) printf("line %d: not %s\n", __LINE__, #__VA_ARGS__), fflush(stdout), _exit(1); } while (0)
#define GIVES(wanted, ...) \
    do { \
        int got_ = (__VA_ARGS__); \
        if (got_ != (wanted)) printf("line %d: %s gave %d\n", __LINE__, #__VA_ARGS__, got_), fflush(stdout), _exit(1); \
    } while (0)
#define OK(...) GIVES(0, __VA_ARGS__)
#define CASE(name) {#name, name}

struct Case {
    const char *name;
    void (*run)();
};

inline int run_case(int argc, char **argv, std::initializer_list<Case> cases) {
    for (Case one : cases)
        if (argc == 2 && !strcmp(argv[1], one.name)) return one.run(), puts("ok"), 0;
    return 2;
}

inline int *on_device(int value) {
    int *p;
    OK(cudaMalloc(&p, sizeof value));
    OK(cudaMemcpy(p, &value, sizeof value, cudaMemcpyHostToDevice));
    return p;
}

template <class T> T fetch(const T *p) {
    T value;
    OK(cudaMemcpy(&value, p, sizeof value, cudaMemcpyDefault));
    return value;
}

inline cudaStream_t new_stream(unsigned flags = 0) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline cudaEvent_t new_event(unsigned flags = 0) {
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, flags));
    return event;
}

#ifdef __CUDACC__
static __global__ void append(int *p, int digit) { *p = *p * 10 + digit; }
#endif
