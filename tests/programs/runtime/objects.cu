// Graph nodes of every kind, the rarer arrays, and advice on managed memory.
#include "expect.h"

void run(cudaGraph_t graph, int times) {
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph, 0));
    while (times--) OK(cudaGraphLaunch(exec, 0));
    OK(cudaGraphExecDestroy(exec));
}

cudaGraphNode_t add_append(cudaGraph_t graph, cudaGraphNode_t after, int *p, int digit) {
    void *args[] = {&p, &digit};
    cudaKernelNodeParams params = {(void *)append, dim3(1), dim3(1), 0, args, nullptr};
    cudaGraphNode_t node;
    OK(cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &params));
    return node;
}

void graph_editing() {
    int *p = on_device(0);
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t nested, recorded, twin;
    cudaEvent_t event = new_event();
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    add_append(child, add_append(child, nullptr, p, 2), p, 3);
    cudaGraphNode_t first = add_append(graph, nullptr, p, 1);
    OK(cudaGraphAddChildGraphNode(&nested, graph, &first, 1, child));
    OK(cudaGraphDestroy(child));
    cudaGraphNode_t last = add_append(graph, nested, p, 4);
    OK(cudaGraphAddEventRecordNode(&recorded, graph, &last, 1, event));
    run(graph, 1);
    OK(cudaEventSynchronize(event));
    EXPECT(fetch(p) == 1234);

    cudaKernelNodeParams params;
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&twin, last, clone));
    OK(cudaGraphKernelNodeGetParams(twin, &params));
    EXPECT(params.func == (void *)append && *(int *)params.kernelParams[1] == 4);
    int nine = 9;
    params.kernelParams[1] = &nine;
    OK(cudaGraphKernelNodeSetParams(twin, &params));
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, clone, 0));
    OK(cudaGraphNodeFindInClone(&twin, first, clone));
    OK(cudaGraphNodeSetEnabled(exec, twin, 0));
    OK(cudaGraphLaunch(exec, 0));
    EXPECT(fetch(p) == 1234239);
}

void graph_memory() {
    int *p = on_device(5), *scratch;
    size_t before, after;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    append<<<1, 1>>>(p, 0);
    OK(cudaMemGetInfo(&before, nullptr));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 1 << 20, stream));
    OK(cudaMemcpyAsync(scratch, p, 4, cudaMemcpyDefault, stream));
    append<<<1, 1, 0, stream>>>(scratch, 7);
    OK(cudaMemcpyAsync(p, scratch, 4, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    run(graph, 2);
    OK(cudaGraphDestroy(graph));
    OK(cudaMemGetInfo(&after, nullptr));
    EXPECT(fetch(p) == 5077 && after == before);
}

void user_object() {
    static int seen, *p = on_device(1), *host;
    cudaGraph_t graph;
    cudaGraphNode_t copy;
    cudaUserObject_t object;
    cudaGraphExec_t exec;
    OK(cudaMallocHost(&host, 4));
    OK(cudaGraphCreate(&graph, 0));
    cudaGraphNode_t kernel = add_append(graph, nullptr, p, 2);
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, host, p, 4, cudaMemcpyDefault));
    OK(cudaUserObjectCreate(&object, host, [](void *data) { seen = *(int *)data; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(exec, 0));
    OK(cudaGraphExecDestroy(exec));
    OK(cudaDeviceSynchronize());
    EXPECT(seen == 12);
}

#if CUDART_VERSION >= 13000
void batches() {
    char text[] = "abcdef", back[5] = {};
    char *device = (char *)on_device(0);
    cudaStream_t stream = new_stream();
    cudaMemcpy3DBatchOp rows = {{cudaMemcpyOperandTypePointer}, {cudaMemcpyOperandTypePointer}, {2, 2, 1}, cudaMemcpySrcAccessOrderStream};
    rows.src.op.ptr = {text, 3}, rows.dst.op.ptr = {device};
    OK(cudaMemcpy3DBatchAsync(1, &rows, 0, stream));
    void *to[] = {back, back + 2};
    const void *from[] = {device + 2, device};
    size_t sizes[] = {2, 2}, first = 0;
    cudaMemcpyAttributes order = {cudaMemcpySrcAccessOrderStream};
    OK(cudaMemcpyBatchAsync(to, from, sizes, 2, &order, &first, 1, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(!strcmp(back, "deab"));
}
#endif

void unjoined_capture() {
    cudaStream_t origin = new_stream(), side = new_stream();
    cudaEvent_t fork = new_event();
    cudaGraph_t graph;
    int *p = on_device(0);
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(fork, origin));
    OK(cudaStreamWaitEvent(side, fork));
    append<<<1, 1, 0, side>>>(p, 1);
    GIVES(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(origin, &graph));
    append<<<1, 1, 0, side>>>(p, 2);
    EXPECT(fetch(p) == 2);
}

__global__ void sample_level(cudaTextureObject_t texture, float level, int *out) { *out = tex2DLod<int>(texture, .5f, .5f, level); }

void mipmaps() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaResourceDesc resource = {cudaResourceTypeMipmappedArray}, read_back;
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {8, 4, 0}, 4));
    for (int level = 0; level < 4; level++) {
        cudaArray_t array;
        cudaExtent extent;
        std::vector<int> texels(32, 10 + level);
        OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
        OK(cudaArrayGetInfo(nullptr, &extent, nullptr, array));
        EXPECT(extent.width == 8u >> level && extent.height == (level < 2 ? 4u >> level : 1));
        OK(cudaMemcpy2DToArray(array, 0, 0, texels.data(), 32, 4 * extent.width, extent.height, cudaMemcpyHostToDevice));
    }
    cudaTextureDesc sampler = {}, sampler_back = {};
    sampler.normalizedCoords = 1, sampler.maxMipmapLevelClamp = 3, sampler.borderColor[3] = 2;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    OK(cudaGetTextureObjectTextureDesc(&sampler_back, texture));
    OK(cudaGetTextureObjectResourceDesc(&read_back, texture));
    EXPECT(!memcmp(&sampler, &sampler_back, sizeof sampler) && read_back.res.mipmap.mipmap == resource.res.mipmap.mipmap);
    int *out = on_device(0);
    sample_level<<<1, 1>>>(texture, 2, out);
    OK(cudaDestroyTextureObject(texture));
    EXPECT(fetch(out) == 12);
    OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

void rarer_copies() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
    cudaArray_t wide, narrow;
    char text[] = "abcdefghijklmnopqrstuvwxyz", back[27] = {};
    OK(cudaMallocArray(&wide, &format, 8, 5));
    OK(cudaMallocArray(&narrow, &format, 3, 10));
    OK(cudaMemcpyToArray(wide, 5, 1, text, 26, cudaMemcpyHostToDevice));
    OK(cudaMemcpyArrayToArray(narrow, 1, 0, wide, 5, 1, 26));
    OK(cudaMemcpyFromArray(back, narrow, 1, 0, 26, cudaMemcpyDeviceToHost));
    EXPECT(!strcmp(text, back));
    GIVES(cudaErrorInvalidValue, cudaMemcpyToArray(narrow, 0, 2, text, 26, cudaMemcpyHostToDevice));
#if CUDART_VERSION >= 13000
    batches();
#endif
}

void advice() {
    int *p, value;
    OK(cudaMallocManaged(&p, 4096));
#if CUDART_VERSION >= 13000
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    OK(cudaMemPrefetchAsync(p, 4096, device, 0));
#else
    int device = 0;
    OK(cudaMemPrefetchAsync(p, 4096, device));
#endif
    OK(cudaMemAdvise(p, 4096, cudaMemAdviseSetReadMostly, device));
    OK(cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttributeReadMostly, p, 4096));
    EXPECT(value == 1);
    OK(cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttributeLastPrefetchLocation, p, 4096));
    EXPECT(value == 0);
    GIVES(cudaErrorInvalidValue, cudaMemAdvise(on_device(0), 4, cudaMemAdviseSetReadMostly, device));
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(graph_editing), CASE(graph_memory), CASE(unjoined_capture), CASE(user_object), CASE(mipmaps),
                     CASE(rarer_copies), CASE(advice)});
}
