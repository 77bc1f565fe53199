// A machine with several devices and several processes.
#include <sys/wait.h>
#include <thread>
#include "expect.h"

__device__ int launches;
__global__ void count(int *p) { atomicAdd(&launches, 1), ++*p; }

void many_threads() {
    std::vector<std::thread> threads;
    for (int id = 0; id < 48; id++)
        threads.emplace_back([id] {
            int device;
            OK(cudaGetDevice(&device));
            EXPECT(device == 0);
            OK(cudaSetDevice(id % 4));
            cudaStream_t stream = id % 3 ? new_stream() : cudaStreamPerThread;
            int *p = on_device(id);
            for (int i = 0; i < 20; i++) count<<<1, 1, 0, stream>>>(p);
            OK(cudaGetDevice(&device));
            EXPECT(device == id % 4 && fetch(p) == id + 20);
            OK(cudaFree(p));
        });
    for (auto &thread : threads) thread.join();
    for (int device = 0, total; device < 4; device++) {
        OK(cudaSetDevice(device));
        OK(cudaMemcpyFromSymbol(&total, launches, sizeof total));
        EXPECT(total == 12 * 20);
    }
}

void visible() {
    int count;
    OK(cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        char id[16];
        OK(cudaDeviceGetPCIBusId(id, sizeof id, device));
        puts(id);
    }
}

void peers() {
    int can, *near = on_device(1);
    OK(cudaSetDevice(1));
    int *far = on_device(2);
    append<<<1, 1>>>(far, 3);
    OK(cudaSetDevice(0));
    // Copies need no access, and wait for the other device's default stream.
    OK(cudaMemcpyPeer(near, 0, far, 1, sizeof(int)));
    EXPECT(fetch(near) == 23);
    OK(cudaDeviceCanAccessPeer(&can, 0, 1));
    EXPECT(can);
    GIVES(cudaErrorPeerAccessNotEnabled, cudaDeviceDisablePeerAccess(1));
    OK(cudaDeviceEnablePeerAccess(1, 0));
    GIVES(cudaErrorPeerAccessAlreadyEnabled, cudaDeviceEnablePeerAccess(1, 0));
    GIVES(cudaErrorInvalidDevice, cudaDeviceEnablePeerAccess(9, 0));
    cudaEvent_t done = new_event();
    append<<<1, 1>>>(far, 4);
    OK(cudaEventRecord(done));
    OK(cudaSetDevice(1));
    OK(cudaStreamWaitEvent(0, done));
    append<<<1, 1>>>(far, 5);
    EXPECT(fetch(far) == 2345);
}

void foreign_pointer() {
    int *other = on_device(0);
    OK(cudaSetDevice(1));
    append<<<1, 1>>>(other, 1);
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    OK(cudaSetDevice(0));
    EXPECT(fetch(other) == 0);
}

void bad_handles() {
    cudaStream_t stream = new_stream(), stale_stream = new_stream();
    cudaEvent_t event = new_event(), stale_event = new_event();
    int *p = on_device(0);
    OK(cudaStreamDestroy(stale_stream));
    OK(cudaEventDestroy(stale_event));
    for (cudaStream_t bad : {stale_stream, (cudaStream_t)event, (cudaStream_t)&p}) {
        GIVES(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(bad));
        GIVES(cudaErrorInvalidResourceHandle, cudaMemsetAsync(p, 0, 4, bad));
        GIVES(cudaErrorInvalidResourceHandle, cudaStreamDestroy(bad));
    }
    for (cudaEvent_t bad : {stale_event, (cudaEvent_t)stream, (cudaEvent_t)0}) {
        GIVES(cudaErrorInvalidResourceHandle, cudaEventQuery(bad));
        GIVES(cudaErrorInvalidResourceHandle, cudaStreamWaitEvent(stream, bad));
    }
    GIVES(cudaErrorInvalidValue, cudaGraphLaunch((cudaGraphExec_t)stream, 0));
    GIVES(cudaErrorInvalidValue, cudaGraphDestroy(nullptr));
    GIVES(cudaErrorInvalidResourceHandle, cudaFreeArray((cudaArray_t)event));
    OK(cudaSetDevice(1));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventRecord(event));
    append<<<1, 1, 0, stream>>>(p, 1);
    GIVES(cudaErrorInvalidResourceHandle, cudaGetLastError());
    OK(cudaSetDevice(0));
    OK(cudaDeviceReset());
    GIVES(cudaErrorInvalidResourceHandle, cudaStreamQuery(stream));
}

void out_of_memory() {
    void *held, *more;
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&held, 48 << 20));
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&more, 20000000));
    OK(cudaFree(held));
    OK(cudaMalloc(&more, 20000000));
}

void third_allocation_fails() {
    void *p;
    for (int i = 1; i <= 4; i++) GIVES(i == 3 ? cudaErrorMemoryAllocation : cudaSuccess, cudaMalloc(&p, 100));
}

void await_child(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// Another thread is always inside the runtime when the fork comes.
void late_fork() {
    int *p = on_device(0);
    static volatile bool stop;
    std::thread busy([=] { while (!stop) fetch(p); });
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (!child) exit(cudaFree(p) != cudaErrorInitializationError);
        await_child(child);
    }
    stop = true;
    busy.join();
}

void ipc() {
    struct { cudaIpcMemHandle_t memory; cudaIpcEventHandle_t event; } handles;
    int ends[2], back[2], *p;
    EXPECT(!pipe(ends) && !pipe(back));
    pid_t child = fork();
    if (!child) {
        cudaEvent_t ready;
        EXPECT(read(ends[0], &handles, sizeof handles) == sizeof handles);
        OK(cudaIpcOpenMemHandle((void **)&p, handles.memory, cudaIpcMemLazyEnablePeerAccess));
        OK(cudaIpcOpenEventHandle(&ready, handles.event));
        OK(cudaStreamWaitEvent(0, ready));
        append<<<1, 1>>>(p, 3);
        OK(cudaEventRecord(ready));
        EXPECT(write(back[1], &p, 1) == 1);
        usleep(100000);
        OK(cudaIpcCloseMemHandle(p));
        exit(0);
    }
    int *neighbour = on_device(7);
    p = on_device(1);
    cudaEvent_t ready = new_event(cudaEventInterprocess | cudaEventDisableTiming);
    OK(cudaIpcGetMemHandle(&handles.memory, p));
    OK(cudaIpcGetEventHandle(&handles.event, ready));
    append<<<1, 1>>>(p, 2);
    OK(cudaEventRecord(ready));
    EXPECT(write(ends[1], &handles, sizeof handles) == sizeof handles);
    // The child's recording replaces this process's own, which may not have been reached yet.
    EXPECT(read(back[0], &handles, 1) == 1);
    OK(cudaStreamWaitEvent(0, ready));
    append<<<1, 1>>>(p, 4);
    EXPECT(fetch(p) == 1234 && fetch(neighbour) == 7);
    await_child(child);
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(many_threads), CASE(visible), CASE(peers), CASE(foreign_pointer), CASE(bad_handles),
                     CASE(out_of_memory), CASE(third_allocation_fails), CASE(late_fork), CASE(ipc)});
}
