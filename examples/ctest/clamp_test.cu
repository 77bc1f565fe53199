// clamp_test VALUE WANTED
#include <cstdlib>

#include "clamp.cuh"

int main(int, char** argv) {
  int* memory;
  if (cudaMallocManaged(&memory, 2 * sizeof(int))) return 1;
  memory[0] = atoi(argv[1]), memory[1] = 0;
  clamp<<<1, 32>>>(memory, 1, 9, memory + 1);
  bool passed = !cudaDeviceSynchronize() && memory[0] == atoi(argv[2]);
  cudaFree(memory);
  return !passed;
}
