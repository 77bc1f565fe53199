// nvcc: -lineinfo -g -arch=sm_75
// One planted bug for each argument.
#include <cstring>

#define T threadIdx.x

__constant__ int table[5];
__global__ void one_byte_past(char *p, int n) { p[n] = 1; }
__global__ void straddle(char *p) { *(int *)(p + 8) = 1; }
__global__ void between_variables(int *out, int i) {
    __shared__ char first[7], second[7];
    first[T] = second[T] = T;
    __syncthreads();
    *out = first[i] + second[T];
}
__global__ void past_dynamic(int *out) {
    extern __shared__ int dynamic[];
    dynamic[T] = *out;
}
__global__ void past_local(int *out, int i) {
    int own[6];
    for (int k = 0; k < 6; k++) own[(k + T) % 6] = k;
    *out = own[i];
}
__global__ void past_constant(int *out, int i) { *out = table[i]; }
__global__ void store(int *p) { p[T] = T; }
__global__ void copy(const int *from, int *to) { to[T] = from[T]; }
__global__ void half_filled(int *out) {
    __shared__ int tile[64];
    if (T < 32) tile[T] = T;
    __syncthreads();
    if (tile[63 - T] > 5)
        atomicAdd(out, 1);
}
__global__ void count(int *p) { atomicAdd(p, 1); }
__global__ void write_after_read(int *out) {
    __shared__ int leader;
    if (T == 0) leader = 7;
    __syncthreads();
    if (T < 32) out[T] = leader;
    if (T == 63) leader = 8;
}
__global__ void same_address(int *out) { *out = T; }
__global__ void no_fence(int *data, int *flag) {
    if (blockIdx.x == 0) {
        data[1] = 5;
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        data[2] = data[1];
    }
}
__global__ void in_step(int *out) {
    __shared__ volatile int s[64];
    s[T] = T, s[T + 32] = 0;
    __syncwarp();
    s[T] += s[T + 16];
    out[T] = s[T + 8];
}
__global__ void uneven_loop(int *out, int n) {
    int sum = 0;
    for (int i = T; i < n; i += 64) {
        sum += i;
        __syncthreads();
    }
    out[T] = sum;
}
__global__ void skipped_shuffle(int *out) {
    int v = T;
    if (T < 16) v += __shfl_xor_sync(~0u, v, 1);
    out[T] = v;
}
__global__ void absent_lanes(int *out, int n) {
    if (T >= n) return;
    int v = T + __shfl_down_sync(~0u, T, 16);
    if (T == 5) *out = v;
}

template <class V = int> V *raw(int n) {
    V *p;
    cudaMalloc(&p, n * sizeof(V));
    return p;
}

int main(int, char **argv) {
    auto is = [=](const char *name) { return !strcmp(argv[1], name); };
    int *out = raw(64), *other;
    cudaMemset(out, 0, 64 * sizeof(int));
    cudaStream_t a, b;
    cudaStreamCreate(&a), cudaStreamCreate(&b);
    if (is("one_byte_past")) one_byte_past<<<1, 1>>>(raw<char>(10), 10);
    if (is("straddle")) straddle<<<1, 1>>>(raw<char>(11));
    if (is("before_start")) store<<<1, 1>>>(raw(4) - 1);
    if (is("between_variables")) between_variables<<<1, 1>>>(out, 7);
    if (is("past_dynamic")) past_dynamic<<<1, 8, 7 * sizeof(int)>>>(out);
    if (is("past_local")) past_local<<<1, 1>>>(out, 6);
    if (is("past_constant")) past_constant<<<1, 1>>>(out, 5);
    if (is("freed_in_stream")) {
        cudaMallocAsync(&other, 64, a);
        cudaFreeAsync(other, a);
        store<<<1, 4, 0, a>>>(other);
    }
    if (is("misaligned")) store<<<1, 1>>>((int *)((char *)out + 2));
    if (is("half_filled")) half_filled<<<1, 64>>>(out);
    if (is("copied_hole")) {
        int *source = raw(4);
        cudaMemset(source, 0, 3 * sizeof(int));
        other = raw(4);
        cudaMemcpy(other, source, 4 * sizeof(int), cudaMemcpyDeviceToDevice);
        copy<<<1, 4>>>(other, out);
    }
    if (is("uncleared_counter")) count<<<1, 32>>>(raw(1));
    if (is("write_after_read")) write_after_read<<<1, 64>>>(out);
    if (is("same_address")) same_address<<<1, 32>>>(out);
    if (is("no_fence")) no_fence<<<2, 1>>>(out, out + 8);
    if (is("two_streams")) {
        store<<<1, 1, 0, a>>>(out);
        store<<<1, 1, 0, b>>>(out + 1);
        cudaStreamSynchronize(b);
        copy<<<1, 1, 0, b>>>(out, out + 2);
    }
    if (is("in_step")) in_step<<<1, 32>>>(out);
    if (is("uneven_loop")) uneven_loop<<<1, 64>>>(out, 96);
    if (is("skipped_shuffle")) skipped_shuffle<<<1, 32>>>(out);
    if (is("absent_lanes")) absent_lanes<<<1, 32>>>(out, 20);
    for (int i = 0; is("leak_at_exit") && i < 3; i++) cudaMallocManaged(&other, 100);
    cudaDeviceSynchronize();
    cudaFree(out);
}
