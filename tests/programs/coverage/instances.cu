// Inlined code and template instances, counted in two processes of which one is killed.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.cuh"

template <class T> __global__ void scale(T* out, int* low) {
  int v = clamped(threadIdx.x, low + threadIdx.x);  // THREADS: 192
  out[threadIdx.x] = v * T(3);  // THREADS: 192
}

int main() {
  pid_t child = fork();
  int* low;
  double* out;
  cudaMalloc(&low, 64 * sizeof(int));
  cudaMalloc(&out, 64 * sizeof(double));
  scale<<<1, 32>>>((float*)out, low);
  scale<<<1, 64>>>(out, low);
  cudaDeviceSynchronize();
  if (child == 0) raise(SIGKILL);
  waitpid(child, nullptr, 0);
}
