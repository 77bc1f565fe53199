// Texture and surface references, for clang with the headers of CUDA 11.8.
#include <cstdio>

// The old way to launch, which these headers no longer declare.
extern "C" cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);

texture<float, 2> plane;
texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes;
__constant__ float scale;

__global__ void sample(float *out) {
    out[0] = scale * tex2D(plane, 1.0f, 0.5f);
    out[1] = scale * tex1Dfetch(bytes, 0);
}

int main() {
    float texels[] = {1, 2, 3, 4}, ten = 10, result[2], *out;
    unsigned char *full;
    cudaArray_t array;
    cudaMallocArray(&array, &plane.channelDesc, 2, 2);
    cudaMemcpyToArray(array, 0, 0, texels, sizeof texels, cudaMemcpyHostToDevice);
    plane.filterMode = cudaFilterModeLinear;
    cudaBindTextureToArray(plane, array);
    cudaMalloc(&full, 1);
    cudaMemset(full, 255, 1);
    cudaBindTexture(nullptr, bytes, full);
    cudaMemcpyToSymbol(scale, &ten, sizeof ten);
    cudaMalloc(&out, sizeof result);
    sample<<<1, 1>>>(out);
    cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost);
    printf("%g %g %s\n", result[0], result[1], cudaGetErrorName(cudaGetLastError()));
}
