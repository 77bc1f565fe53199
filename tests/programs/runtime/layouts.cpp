// The structs that the runtime fills in, as a toolkit's headers lay them out. It has no device code.
#include "expect.h"

// A struct with a guard behind it, both full of a pattern.
template <class T> struct Guarded {
    T value;
    unsigned long long guard;
    Guarded() { memset(this, 0x55, sizeof *this); }
    ~Guarded() { EXPECT(guard == 0x5555555555555555); }
};

size_t attribute(cudaDeviceAttr which) {
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}
#define SAME(field, name) EXPECT((size_t)prop.value.field == attribute(cudaDevAttr##name))

int main() {
    int version;
    OK(cudaRuntimeGetVersion(&version));
    EXPECT(version / 1000 == CUDART_VERSION / 1000);

    Guarded<cudaDeviceProp> prop;
    size_t total;
    OK(cudaGetDeviceProperties(&prop.value, 0));
    OK(cudaMemGetInfo(nullptr, &total));
    EXPECT(strstr(prop.value.name, "H100") && prop.value.totalGlobalMem == total);
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    SAME(regsPerBlock, MaxRegistersPerBlock);
    SAME(memPitch, MaxPitch);
    SAME(maxGridSize[2], MaxGridDimZ);
    SAME(totalConstMem, TotalConstantMemory);
    SAME(major, ComputeCapabilityMajor);
    SAME(texturePitchAlignment, TexturePitchAlignment);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(maxTexture2DLinear[2], MaxTexture2DLinearPitch);
    SAME(maxTexture3DAlt[1], MaxTexture3DHeightAlt);
    SAME(maxSurfaceCubemapLayered[1], MaxSurfaceCubemapLayeredLayers);
    SAME(surfaceAlignment, SurfaceAlignment);
    SAME(pciBusID, PciBusId);
    SAME(asyncEngineCount, AsyncEngineCount);
    SAME(memoryBusWidth, GlobalMemoryBusWidth);
    SAME(l2CacheSize, L2CacheSize);
    SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(concurrentManagedAccess, ConcurrentManagedAccess);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
#if CUDART_VERSION < 13000
    SAME(clockRate, ClockRate);
    SAME(memoryClockRate, MemoryClockRate);
#else
    SAME(hostNumaId, HostNumaId);
#endif
#if CUDART_VERSION >= 12000
    SAME(memoryPoolsSupported, MemoryPoolsSupported);
#endif

    Guarded<cudaPointerAttributes> pointer;
    int *p = on_device(0);
    OK(cudaPointerGetAttributes(&pointer.value, p));
    EXPECT(pointer.value.type == cudaMemoryTypeDevice && pointer.value.devicePointer == p && !pointer.value.hostPointer);

    Guarded<cudaResourceDesc> resource;
    Guarded<cudaTextureDesc> sampler;
    cudaResourceDesc pitched = {cudaResourceTypePitch2D};
    pitched.res.pitch2D = {p, cudaCreateChannelDesc<int>(), 1, 1, 32};
    cudaTextureDesc border = {{cudaAddressModeBorder}};
    border.maxMipmapLevelClamp = 3;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &pitched, &border, nullptr));
    OK(cudaGetTextureObjectResourceDesc(&resource.value, texture));
    OK(cudaGetTextureObjectTextureDesc(&sampler.value, texture));
    EXPECT(resource.value.res.pitch2D.pitchInBytes == 32 && resource.value.res.pitch2D.desc.x == 32);
    EXPECT(sampler.value.addressMode[0] == cudaAddressModeBorder && sampler.value.maxMipmapLevelClamp == 3);
    puts("ok");
}
