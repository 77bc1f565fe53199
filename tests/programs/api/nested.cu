// nvcc: -rdc=true -lcudadevrt -arch=sm_90
// Dynamic parallelism: kernels that launch kernels, the order of their streams, and the device's other calls.
#include "check.h"

struct Wide { char tag; double scale; int terms[5]; };
__device__ int failures;
#define MUST(...) do { if ((__VA_ARGS__) != cudaSuccess) atomicAdd(&failures, 1); } while (0)
#define TELL(...) printf("%s -> %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__))

// Takes long enough that whatever does not wait for it comes first.
__global__ void append(volatile int *p, int digit) {
    int before = *p;
    for (int i = 0; i < 300; i++) before = min(before, *p);
    *p = before * 10 + digit;
}
__global__ void append_both(int *p, int first, int second) {
    append<<<1, 1>>>(p, first);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(p, second);
}

__global__ void shaped(int *out, char bias, Wide wide) {
    extern __shared__ int mirror[];
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y * blockDim.z;
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    mirror[thread] = out[block * threads + thread] + wide.terms[thread % 5];
    __syncthreads();
    out[block * threads + thread] = mirror[threads - 1 - thread] * wide.scale + wide.tag + bias;
}
__global__ void one_each(int *out) {
    int id = blockIdx.x * blockDim.x + threadIdx.x, *mine = out + 1440 * id;
    for (int i = 0; i < 1440; i++) mine[i] = i ^ id;
    if (id % 3) shaped<<<dim3(2, 3, 4), dim3(5, 4, 3), 240>>>(mine, id, Wide{7, 2.0, {1, 2, 3, 4, id}});
}

__global__ void tree(int *nodes, int depth) {
    atomicAdd(nodes + depth, 1);
    if (depth < 6) tree<<<1, 2, 0, cudaStreamFireAndForget>>>(nodes, depth + 1);
}

__global__ void ordered(int *p) {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(p, 7);
    append_both<<<1, 1, 0, cudaStreamTailLaunch>>>(p, 8, 9);
    cudaStream_t first, second;
    cudaEvent_t event;
    MUST(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    MUST(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    append_both<<<1, 1, 0, first>>>(p, 1, 2);
    append<<<1, 1, 0, first>>>(p, 3);
    MUST(cudaEventRecord(event, first));
    MUST(cudaStreamWaitEvent(second, event, 0));
    append<<<1, 1, 0, second>>>(p, 4);
    MUST(cudaEventRecord(event, second));
    MUST(cudaStreamWaitEvent(0, event, 0));
    append<<<1, 1>>>(p, 5);
    append<<<1, 1>>>(p, 6);
    MUST(cudaEventDestroy(event));
    MUST(cudaStreamDestroy(first));
    MUST(cudaStreamDestroy(second));
}

__global__ void release(void *p) { MUST(cudaFree(p)); }
__global__ void copies(char *out, const char *in) {
    char *scratch;
    MUST(cudaMalloc((void **)&scratch, 256));
    memset(scratch, 0, 256);
    MUST(cudaMemcpyAsync(scratch + 3, in, 50, cudaMemcpyDeviceToDevice));
    MUST(cudaMemcpy2DAsync(scratch + 112, 8, in, 20, 6, 2, cudaMemcpyDeviceToDevice));
    cudaMemcpy3DParms box = {};
    box.srcPtr = {(void *)in, 10, 10, 5}, box.dstPtr = {scratch + 192, 8, 8, 4};
    box.srcPos = {1, 2, 1}, box.dstPos = {2, 1, 0}, box.extent = {4, 3, 2}, box.kind = cudaMemcpyDeviceToDevice;
    MUST(cudaMemcpy3DAsync(&box));
    MUST(cudaMemcpyAsync(out, scratch, 256, cudaMemcpyDeviceToDevice));
    release<<<1, 1>>>(scratch);
}

__global__ void by_hand(int *p) {
    struct Arguments { int *p; int digit; };
    auto *arguments = (Arguments *)cudaGetParameterBuffer(alignof(Arguments), sizeof(Arguments));
    *arguments = {p, 4};
    MUST(cudaLaunchDevice((void *)append, arguments, dim3(1), dim3(1), 0, 0));
}

__global__ void refused(int *p, int *errors) {
    append<<<threadIdx.x == 1 ? 0 : 1, threadIdx.x == 2 ? 4096 : 1, threadIdx.x == 3 ? 1 << 20 : 0>>>(p, 1);
    __syncthreads();
    int *mine = errors + 3 * threadIdx.x;
    mine[0] = cudaPeekAtLastError(), mine[1] = cudaGetLastError(), mine[2] = cudaGetLastError();
}

__global__ void questions() {
    int device = -1, count = 0, value = 0, blocks = 0;
    size_t limit = 0;
    cudaFuncAttributes attributes;
    cudaStream_t stream;
    cudaEvent_t event;
    void *p;
    MUST(cudaGetDevice(&device));
    MUST(cudaGetDeviceCount(&count));
    MUST(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, device));
    MUST(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    MUST(cudaFuncGetAttributes(&attributes, (void *)append));
    MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, (void *)append, 512, 0));
    printf("device %d of %d, warps of %d, heap %d, %d threads, %d blocks\n", device, count, value, (int)limit, attributes.maxThreadsPerBlock, blocks);
    TELL(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, device));
    TELL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 77));
    TELL(cudaStreamCreateWithFlags(&stream, cudaStreamDefault));
    TELL(cudaEventCreateWithFlags(&event, cudaEventDefault));
    TELL(cudaMalloc(&p, 1ull << 40));
    TELL(cudaGetLastError());
    printf("%s\n", cudaGetErrorString(cudaSuccess));
}

__global__ void fail() { __trap(); }
__global__ void fail_below() { fail<<<1, 1>>>(); }

int main() {
    int *out = zeros<int>(1440 * 80), *nodes = zeros<int>(7), *p = zeros<int>(4), *errors = zeros<int>(12);
    one_each<<<2, 40>>>(out);
    print_hash("a child for each thread", download(out, 1440 * 80));
    tree<<<1, 1>>>(nodes, 0);
    for (int count : download(nodes, 7)) printf("%d nodes\n", count);
    ordered<<<1, 1>>>(p);
    printf("in order: %d\n", value(p));

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append_both<<<1, 1, 0, stream>>>(p + 1, 1, 2);
    append<<<1, 1, 0, stream>>>(p + 1, 3);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(executable, stream));
    printf("in a graph: %d\n", value(p + 1));

    char *bytes = zeros<char>(256);
    copies<<<1, 1>>>(bytes, upload(pattern<char>(256, 1)));
    print_hash("copies", download(bytes, 256));
    by_hand<<<1, 1>>>(p + 2);
    printf("by hand: %d\n", value(p + 2));
    refused<<<1, 4>>>(p + 3, errors);
    auto codes = download(errors, 12);
    for (int i = 0; i < 12; i += 3) printf("last errors: %d %d %d\n", codes[i], codes[i + 1], codes[i + 2]);
    printf("launched: %d\n", value(p + 3));
    questions<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize());
    int failed = -1;
    OK(cudaMemcpyFromSymbol(&failed, failures, sizeof failed));
    printf("failed calls: %d\n", failed);
    fail_below<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize());
}
