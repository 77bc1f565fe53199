// When queued work runs: at exit, for a host that only polls, under load, and in simulated time.
#include <xmmintrin.h>
#include <atomic>
#include <thread>
#include "expect.h"

__global__ void say(int number) { printf("kernel %d\n", number); }
__global__ void nothing() {}
__global__ void echo(volatile int *flags) {
    while (!flags[0]) {}
    flags[1] = flags[0];
}
__global__ void idle(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

struct Late {
    int *p = nullptr;
    ~Late() {
        if (!p) return;
        append<<<1, 1>>>(p, 2);
        printf("destructor %d\n", fetch(p));
        OK(cudaFree(p));
        say<<<1, 1>>>(2);
    }
} late;

void exit_from_a_thread() {
    late.p = on_device(1);
    std::thread([] { say<<<1, 1>>>(1), exit(0); }).join();
}

void silent_host() {
    volatile int *flags;
    OK(cudaMallocHost((void **)&flags, 8));
    flags[0] = flags[1] = 0;
    echo<<<1, 1>>>(flags);
    flags[0] = 5;
    while (flags[1] != 5) usleep(100);
    static std::atomic<bool> called;
    OK(cudaLaunchHostFunc(0, [](void *) { called = true; }, nullptr));
    while (!called) usleep(100);
}

void blocked_callback() {
    static std::atomic<bool> released;
    cudaStream_t held = new_stream(), other = new_stream();
    int *p = on_device(1), value;
    OK(cudaLaunchHostFunc(held, [](void *) { while (!released) usleep(100); }, nullptr));
    append<<<1, 1, 0, held>>>(p, 3);
    GIVES(cudaErrorNotReady, cudaStreamQuery(held));
    append<<<1, 1, 0, other>>>(p, 2);
    OK(cudaMemcpyAsync(&value, p, 4, cudaMemcpyDeviceToHost, other));
    released = true;
    EXPECT(value == 12 && fetch(p) == 123);
}

void released_by_a_copy() {
    int *flags, five = 5;
    OK(cudaMalloc(&flags, 8));
    OK(cudaMemset(flags, 0, 8));
    cudaStream_t waiting = new_stream(), other = new_stream();
    echo<<<1, 1, 0, waiting>>>(flags);
    for (int i = 0; i < 5; i++) GIVES(cudaErrorNotReady, cudaStreamQuery(waiting));
    OK(cudaMemcpyAsync(flags, &five, 4, cudaMemcpyHostToDevice, other));
    EXPECT(fetch(flags + 1) == 5);
}

void deadlock() {
    echo<<<1, 1>>>(on_device(0));
    GIVES(cudaErrorLaunchTimeout, cudaDeviceSynchronize());
}

long resident_kib() {
    long size, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    return resident * 4;
}

template <class F> void stays_flat(F step) {
    for (int i = 0; i < 20000; i++) step(i);
    long before = resident_kib();
    for (int i = 20000; i < 1000000; i++) step(i);
    OK(cudaDeviceSynchronize());
    EXPECT(resident_kib() - before < 2048);
}

void million_launches() {
    stays_flat([](int) { nothing<<<1, 1>>>(); });
}

void million_allocations() {
    stays_flat([](int i) {
        void *p;
        OK(cudaMalloc(&p, 1 + i % 100000));
        OK(cudaFree(p));
    });
}

template <class F> float milliseconds(F work) {
    cudaEvent_t start = new_event(), stop = new_event();
    float time;
    OK(cudaEventRecord(start));
    work();
    OK(cudaEventRecord(stop));
    OK(cudaEventSynchronize(stop));
    OK(cudaEventElapsedTime(&time, start, stop));
    return time;
}

void streams_overlap() {
    cudaStream_t a = new_stream(), b = new_stream();
    char *host, *device;
    OK(cudaMallocHost(&host, 2 << 20));
    OK(cudaMalloc(&device, 2 << 20));
    auto kernel = [](cudaStream_t stream) { idle<<<1, 1, 0, stream>>>(100000); };
    auto copy = [=](size_t bytes) { OK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, b)); };
    float one = milliseconds([=] { kernel(a); }), small = milliseconds([=] { copy(1 << 20); });
    EXPECT(milliseconds([=] { kernel(a), kernel(a); }) > 1.9 * one);
    EXPECT(milliseconds([=] { kernel(a), kernel(b); }) < 1.2 * one);
    EXPECT(milliseconds([=] { copy(2 << 20); }) > 1.7 * small);
    EXPECT(milliseconds([=] { kernel(a), copy(1 << 20); }) < 1.05 * fmaxf(one, small));
}

__global__ void halve(float *p) { *p /= 2; }

void host_float_settings() {
    const unsigned flush_and_round_up = 0x8040 | 0x4000, unmasked_but_inexact = 0x1000;
    float *p = (float *)on_device(5);
    _mm_setcsr(flush_and_round_up | unmasked_but_inexact);
    halve<<<1, 1>>>(p);
    EXPECT(fetch((int *)p) == 2 && _mm_getcsr() == (flush_and_round_up | unmasked_but_inexact));
}

void refusals() {
    const void *table;
    cudaUUID_t id = {};
    for (int i = 0; i < 3; i++) {
        GIVES(cudaErrorNotSupported, cudaGraphicsUnregisterResource(nullptr));
        GIVES(cudaErrorNotSupported, cudaDestroyExternalMemory(nullptr));
        GIVES(cudaErrorNotSupported, cudaGetExportTable(&table, &id));
    }
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(exit_from_a_thread), CASE(silent_host), CASE(blocked_callback), CASE(released_by_a_copy),
                     CASE(deadlock), CASE(million_launches), CASE(million_allocations), CASE(streams_overlap),
                     CASE(host_float_settings), CASE(refusals)});
}
