// nvcc: -lineinfo -arch=sm_80
// Correct programs that look like bugs to a careless checker. Each checks its own result.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;
#define T threadIdx.x

__global__ void last_block_sums(int *partial, unsigned *arrived, int *total) {
    __shared__ bool last;
    partial[blockIdx.x * blockDim.x + T] = 1;
    __threadfence();
    __syncthreads();
    if (T == 0) last = atomicInc(arrived, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    for (int i = T; last && i < gridDim.x * blockDim.x; i += blockDim.x) atomicAdd(total, partial[i]);
}
__global__ void locked(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}
__global__ void chain(int *flags, int *values, int *total) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    int i = blockIdx.x;
    while (i && !Flag(flags[i - 1]).load(cuda::memory_order_acquire)) {}
    *total = values[i] = i ? values[0] + values[i - 1] : 1;
    Flag(flags[i]).store(1, cuda::memory_order_release);
}
__global__ void baton(int *total) {
    __shared__ volatile int turn;
    if (T == 0) turn = 63;
    __syncthreads();
    while (turn != T) __nanosleep(20);
    __threadfence_block();
    *total += 1;
    __threadfence_block();
    turn = T - 1;
}
__global__ void cas_loop(int *total) {
    for (int old = *total, seen; (seen = atomicCAS(total, old, old + 2)) != old;) old = seen;
}
__global__ void early_return(int *out, int n) {
    __shared__ int s[128];
    if (T >= n) {
        atomicExch(out + T, 0);
        return;
    }
    s[T] = T;
    __syncthreads();
    out[T] = s[n - 1 - T];
}
__global__ void synced_warp(int *total) {
    __shared__ int s[32];
    s[T] = 1;
    for (int half = 16; half; half /= 2) {
        __syncwarp();
        if (T < half) s[T] += s[T + half];
    }
    if (T == 0) *total = s[0];
}
__global__ void producer_consumer(int *total) {
    __shared__ int s[32];
    if (T < 32) {
        s[T] = 3;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (T < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        atomicAdd(total, s[63 - T]);
    }
}
__global__ void split_barrier(int *total) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int s[64];
    if (T == 0) init(&barrier, 64);
    __syncthreads();
    s[T] = 2;
    barrier.wait(barrier.arrive());
    atomicAdd(total, s[63 - T]);
}
__global__ void groups(const int *ones, int *total) {
    __shared__ int s[128];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, ones, sizeof s);
    cg::wait(block);
    int v = cg::inclusive_scan(cg::tiled_partition<8>(block), s[127 - T]);
    v = cg::reduce(cg::tiled_partition<64>(block), v, cg::greater<int>());
    if (T % 3 == 0) {
        auto active = cg::coalesced_threads();
        v = cg::reduce(active, v, cg::plus<int>());
        if (active.thread_rank() == 0) atomicAdd(total, v);
    }
}
struct Padded { char tag; double value; };
__global__ void fill(Padded *p) { p[T].tag = 1, p[T].value = 2; }
__global__ void move(const Padded *from, Padded *to) { to[T] = from[T]; }
__global__ void ignored(const int *half_written, int *total) {
    int v = half_written[T];
    atomicAdd(total, T < 16 ? v : 0);
}
__global__ void set(int *p, int v) { p[T] = v; }
__global__ void same_value(int *total) { *total = 9; }
__global__ void add(int *p) { *p += 1; }

int *zeros;
template <class V = int> V *raw(int n) {
    V *p;
    cudaMalloc(&p, n * sizeof(V));
    return p;
}
void expect(const char *what, int wanted) {
    int got = -1;
    cudaMemcpy(&got, zeros, sizeof got, cudaMemcpyDeviceToHost);
    if (got != wanted) printf("%s: %d, not %d\n", what, got, wanted);
    cudaMemset(zeros, 0, 1024 * sizeof(int));
}

int main() {
    cudaMemset(zeros = raw(1024), 0, 1024 * sizeof(int));
    last_block_sums<<<9, 64>>>(raw(9 * 64), (unsigned *)zeros + 1, zeros), expect("last block", 576);
    locked<<<3, 40>>>(zeros + 1, zeros), expect("lock", 120);
    chain<<<20, 1>>>(zeros + 1, raw(20), zeros), expect("chain", 20);
    baton<<<1, 64>>>(zeros), expect("baton", 64);
    cas_loop<<<2, 64>>>(zeros), expect("CAS loop", 256);
    early_return<<<1, 128>>>(zeros, 50), expect("early return", 49);
    synced_warp<<<1, 32>>>(zeros), expect("warp", 32);
    producer_consumer<<<1, 96>>>(zeros), expect("named barrier", 96);
    split_barrier<<<1, 64>>>(zeros), expect("mbarrier", 128);
    int *ones = raw(128), *half = raw(32);
    set<<<1, 128>>>(ones, 1), groups<<<1, 128>>>(ones, zeros), expect("groups", 43 * 8);
    Padded *padded = raw<Padded>(8);
    fill<<<1, 8>>>(padded), move<<<1, 8>>>(padded, raw<Padded>(8));
    set<<<1, 16>>>(half, 2), ignored<<<1, 32>>>(half, zeros), expect("ignored", 32);
    same_value<<<4, 64>>>(zeros), expect("same value", 9);

    cudaStream_t a, b;
    cudaEvent_t done;
    cudaStreamCreate(&a), cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking), cudaEventCreate(&done);
    add<<<1, 1, 0, a>>>(zeros), cudaEventRecord(done, a), cudaStreamWaitEvent(b, done);
    add<<<1, 1, 0, b>>>(zeros), cudaStreamSynchronize(b);
    add<<<1, 1>>>(zeros);
    add<<<1, 1, 0, a>>>(zeros);
    while (cudaStreamQuery(a) == cudaErrorNotReady) {}
    add<<<1, 1, 0, b>>>(zeros), cudaDeviceSynchronize(), expect("streams", 5);
    puts(cudaGetErrorName(cudaGetLastError()));
}
