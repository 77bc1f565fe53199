// The fixed cost of a launch and the rate at which blocks start. A kernel cannot time these itself: read each launch's
// cycles from a profiler on a card, and from --stats on warpsim.
#include "micro.cuh"

__global__ void empty() {}

__global__ void one_store(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void one_load(int* data) {
  if (data[blockIdx.x * blockDim.x + threadIdx.x] == 2) *data = 0;
}

__global__ void wait(int cycles) {
  for (int began = clock(); int(clock()) - began < cycles;) {}
}

int main(int argc, char** argv) {
  int sms = start(argc, argv).multiProcessorCount, most = 64 * sms;
  int* data = zeroed<int>(most * 1024);
  for (int threads : {32, 256, 1024})
    for (int blocks : {1, sms, 8 * sms, most}) empty<<<blocks, threads>>>();
  // Blocks that take their SM's threads or most of its shared memory show the gap between one block and the next.
  for (int blocks : {1, 1, 16 * sms}) wait<<<blocks, 1024>>>(2000);
  wait<<<most, 256>>>(2000);
  wait<<<most, 32, 48 << 10>>>(2000);
  for (int blocks : {1, 1, most, most}) one_store<<<blocks, 256>>>(data);
  for (int blocks : {1, 1, most, most}) one_load<<<blocks, 256>>>(data);
  must(cudaDeviceSynchronize());
}
