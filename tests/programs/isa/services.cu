// What the CUDA guide promises of device printf, malloc, free and assert, and the sizes that txq gives. It has no
// recording. The argument `assert` or `free` makes a kernel fail in that way.
#include <assert.h>
#include <stdio.h>

__global__ void print(const char *no_format) {
  printf("%hhd %hx %lx %#.3llo [%-+6d] [%.*f] [%*d]\n", 300, 0x12345, -1L, 8LL, 5, 2, 3.14159, -4, 7);
  printf("[%5s] [%.0s] %%d %le\n", "abcdefg", "x", 2.5);
  printf("100%% and no arguments\n");
  printf("no format: %d\n", printf(no_format));
}

__global__ void allocate(char fault) {
  void *first = malloc(1), *block = __nv_aligned_device_malloc(100, 256);
  if (threadIdx.x == 0) printf("aligned: %d\n", block && (size_t)block % 256 == 0);
  free(first);
  free(block);
  if (fault == 'f') free(block);
  assert(fault != 'a' || threadIdx.x == 0);
}

__global__ void measure(cudaTextureObject_t texture) {
  int width, height, depth;
  asm("txq.width.b32 %0, [%3]; txq.height.b32 %1, [%3]; txq.depth.b32 %2, [%3];"
      : "=r"(width), "=r"(height), "=r"(depth) : "l"(texture));
  printf("%d by %d by %d\n", width, height, depth);
}

int main(int argc, char **argv) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaTextureDesc sampler = {};
  cudaTextureObject_t texture;
  cudaMalloc3DArray(&resource.res.array.array, &format, {7, 5, 3});
  cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
  print<<<1, 1>>>(nullptr);
  measure<<<1, 1>>>(texture);
  allocate<<<1, 3>>>(argc > 1 ? argv[1][0] : 0);
  return cudaDeviceSynchronize() != cudaSuccess;
}
