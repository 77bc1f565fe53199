// Corners of the runtime: flags and limits, shaped copies, textures, managed memory, capture and graphs.
// Recorded on an H200, with nvcc 12.4.
#include "check.h"

__global__ void touch(int *p) { *p += 1; }
__managed__ int shared_count;
void nothing(void *) {}
void on_done(cudaStream_t, cudaError_t, void *) {}

void devices() {
    unsigned flags;
    size_t limit;
    int v;
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    SHOW(cudaSetDeviceFlags(3));
    OK(cudaGetDeviceFlags(&flags));
    printf("flags %u\n", flags);
    for (cudaLimit which : {cudaLimitStackSize, cudaLimitDevRuntimePendingLaunchCount, cudaLimitMaxL2FetchGranularity}) {
        OK(cudaDeviceGetLimit(&limit, which));
        printf("limit %d: %zu\n", which, limit);
    }
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    SHOW(cudaDeviceSetCacheConfig((cudaFuncCache)9));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW(cudaDeviceGetByPCIBusId(&v, "nonsense"));
    SHOW(cudaDeviceGetP2PAttribute(&v, cudaDevP2PAttrAccessSupported, 0, 0));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&v, touch, 0, 0));
    SHOW(cudaFuncSetAttribute(touch, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
    SHOW(cudaFuncSetAttribute(touch, (cudaFuncAttribute)0, 1));
    cudaFuncAttributes attributes;
    SHOW(cudaFuncGetAttributes(&attributes, (void *)nullptr));
    SHOW(cudaLaunchHostFunc(0, nullptr, nullptr));
}

void memory() {
    char host[4096] = {}, *p = zeros<char>(4096), *q, *pinned, *managed;
    size_t pitch;
    SHOW(cudaMallocPitch(&q, &pitch, 0, 5));
    printf("null %d pitch %zu\n", !q, pitch);
    OK(cudaMallocPitch(&q, &pitch, 513, 2));
    printf("pitch %zu\n", pitch);
    SHOW(cudaMemcpy2D(p, 4, host, 8, 8, 1, H2D));
    SHOW(cudaMemcpy2D(p, 0, host, 0, 8, 1, H2D));
    SHOW(cudaMemset2D(p, 4, 0, 8, 1));
    SHOW(cudaMemcpy(p, host, 4, D2D));
    SHOW(cudaMemcpy(host, p, 4, D2D));
    SHOW(cudaMemcpy(p, host, 4, H2H));
    SHOW(cudaMemcpy(host + 8, host, 4, D2H));
    SHOW(cudaMallocHost(&pinned, 0));
    OK(cudaMallocHost(&pinned, 100));
    SHOW(cudaMemcpy(pinned, p, 4, D2D));
    SHOW(cudaMemcpy(p, pinned, 200, H2D));
    SHOW(cudaHostRegister(pinned, 100, 0));
    SHOW(cudaHostRegister(p, 100, 0));
    SHOW(cudaHostUnregister(pinned));
    SHOW(cudaFreeHost(pinned + 1));
    char *heap = (char *)aligned_alloc(4096, 16384);
    OK(cudaHostRegister(heap, 100, 0));
    SHOW(cudaHostRegister(heap + 200, 100, 0));
    SHOW(cudaMemcpy(p, heap, 4096, H2D));
    SHOW(cudaHostUnregister(heap + 1));
    SHOW(cudaHostGetDevicePointer(&q, p, 0));
    OK(cudaMallocManaged(&managed, 100));
    SHOW(cudaHostGetDevicePointer(&q, managed, 0));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    SHOW(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachSingle));
    SHOW(cudaFreeAsync(managed, 0));
    SHOW(cudaMemcpyToSymbol(shared_count, host, 4));
    cudaIpcMemHandle_t handle;
    SHOW(cudaIpcGetMemHandle(&handle, pinned));
    OK(cudaIpcGetMemHandle(&handle, p));
    SHOW(cudaIpcOpenMemHandle((void **)&q, handle, cudaIpcMemLazyEnablePeerAccess));
    SHOW(cudaIpcCloseMemHandle(p));
}

void images() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t array;
    SHOW(cudaMallocArray(&array, &format, 0, 0));
    SHOW(cudaMallocArray(&array, &format, 1 << 20, 1));
    SHOW(cudaMalloc3DArray(&array, &format, {4, 0, 4}));
    SHOW(cudaMalloc3DArray(&array, &format, {4, 3, 6}, cudaArrayCubemap));
    OK(cudaMallocArray(&array, &format, 4, 4));
    float texels[16] = {};
    SHOW(cudaMemcpy2DToArray(array, 0, 0, texels, 16, 16, 4, D2H));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, texels, 8, 16, 4, H2D));
    cudaResourceDesc resource = {cudaResourceTypeArray}, linear = {cudaResourceTypeLinear};
    resource.res.array.array = array;
    cudaTextureDesc scaled = {}, filtered = {}, plain = {};
    scaled.readMode = cudaReadModeNormalizedFloat, filtered.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t object;
    SHOW(cudaCreateSurfaceObject(&object, &resource));
    SHOW(cudaCreateTextureObject(&object, &resource, &scaled, nullptr));
    linear.res.linear = {zeros<int>(256), cudaCreateChannelDesc<int>(), 1024};
    SHOW(cudaCreateTextureObject(&object, &linear, &filtered, nullptr));
    SHOW(cudaCreateSurfaceObject(&object, &linear));
    linear.res.linear.sizeInBytes = 1 << 24;
    SHOW(cudaCreateTextureObject(&object, &linear, &plain, nullptr));
    linear.res.linear.sizeInBytes = 0;
    SHOW(cudaCreateTextureObject(&object, &linear, &plain, nullptr));
    OK(cudaCreateTextureObject(&object, &resource, &plain, nullptr));
    OK(cudaDestroyTextureObject(object));
    SHOW(cudaDestroyTextureObject(object));
}

void graphs() {
    int *p = zeros<int>(4), v;
    cudaStream_t s;
    cudaEvent_t e, outside;
    cudaGraph_t graph, empty;
    cudaGraphExec_t exec;
    OK(cudaStreamCreate(&s));
    OK(cudaEventCreate(&e));
    OK(cudaEventCreate(&outside));
    OK(cudaEventRecord(outside));
    OK(cudaGraphCreate(&empty, 0));
    OK(cudaGraphInstantiate(&exec, empty, 0));
    SHOW(cudaGraphLaunch(exec, s));
    OK(cudaDeviceSynchronize());
    auto while_capturing = [&](const char *label, auto call) {
        OK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
        cudaError_t during = call(), end = cudaStreamEndCapture(s, &graph);
        printf("%s: %s, then %s\n", label, name(during), name(end));
    };
#define CAPTURED(...) while_capturing(#__VA_ARGS__, [&] { return __VA_ARGS__; })
    CAPTURED(cudaStreamQuery(s));
    CAPTURED(cudaDeviceSynchronize());
    CAPTURED(cudaMemcpy(&v, p, 4, D2H));
    CAPTURED(cudaMemcpyAsync(&v, p, 4, D2H, s));
    CAPTURED(cudaStreamWaitEvent(s, outside));
    CAPTURED(cudaEventQuery(outside));
    CAPTURED(cudaEventRecord(e, s), cudaEventQuery(e));
    CAPTURED(cudaEventRecord(e, s), cudaEventSynchronize(e));
    CAPTURED(cudaLaunchHostFunc(s, nothing, nullptr));
    CAPTURED(cudaStreamAddCallback(s, on_done, nullptr, 0));
    CAPTURED(cudaGraphLaunch(exec, s));
    CAPTURED(cudaFree(nullptr));
    CAPTURED(cudaFreeAsync(p, s));
    CAPTURED(cudaEventRecord(e, s));
    SHOW(cudaEventQuery(e));
    SHOW(cudaStreamWaitEvent(s, e));
    cudaGraphNode_t a, b, twice[2];
    OK(cudaGraphAddEmptyNode(&a, empty, nullptr, 0));
    twice[0] = twice[1] = a;
    SHOW(cudaGraphAddEmptyNode(&b, empty, twice, 2));
    SHOW(cudaGraphAddEmptyNode(&b, graph, &a, 1));
    SHOW(cudaGraphAddMemcpyNode1D(&b, empty, nullptr, 0, p, p + 1, 0, D2D));
    cudaKernelNodeParams params;
    SHOW(cudaGraphKernelNodeGetParams(a, &params));
}

int main() {
    in_child("devices", devices);
    in_child("memory", memory);
    in_child("images", images);
    in_child("graphs", graphs);
}
