// Throughput of the crossbar, the L2 cache and DRAM, with one SM or all of them at work.
#include "micro.cuh"

constexpr int THREADS = 1024, STEPS = 4;
enum Kind { READ, WRITE, COPY, GATHER, SCATTER, ADD, ADD_SCATTERED };

__device__ unsigned scramble(unsigned i) { return i *= 0x9e3779b1u, i ^= i >> 15, i *= 0x85ebca6bu, i ^ i >> 13; }

// Goes through `mask + 1` elements, of 16 bytes for the streaming kinds and of 4 for the others.
template <Kind KIND>
__global__ void traffic(Timer* timer, int rounds, uint4* data, unsigned mask) {
  unsigned i = blockIdx.x * THREADS + threadIdx.x, stride = gridDim.x * THREADS, sum = 0, began = begin();
  unsigned* words = (unsigned*)data;
#pragma unroll 1
  for (int round = 0; round < rounds; round++, i += STEPS * stride) {
    uint4 got[STEPS] = {};
    for (int step = 0; step < STEPS; step++) {
      unsigned at = i + step * stride;
      if (KIND == READ || KIND == COPY) got[step] = __ldcg(data + (at & mask));
      if (KIND == GATHER) got[step].x = __ldcg(words + (scramble(at) & mask));
    }
    for (int step = 0; step < STEPS; step++) {
      unsigned at = i + step * stride;
      sum += got[step].x + got[step].y + got[step].z + got[step].w;
      if (KIND == WRITE) data[at & mask] = got[step];
      if (KIND == COPY) data[(at & mask) + mask + 1] = got[step];
      if (KIND == SCATTER) words[scramble(at) & mask] = at;
      if (KIND == ADD) atomicAdd(words + (at & mask), at);
      if (KIND == ADD_SCATTERED) atomicAdd(words + (scramble(at) & mask), at);
    }
  }
  __threadfence();
  end(timer, began, sum);
}

uint4* data;

template <Kind KIND>
void measure(std::string name, int sms, size_t bytes, int rounds) {
  bool streams = KIND <= COPY;
  unsigned mask = bytes / (streams ? 16 : 4) - 1;
  report(name, streams ? "bytes per cycle" : "words per cycle", [=] {
    double each =
        per_round(rounds, [=](Timer* timer, int n) { traffic<KIND><<<sms, THREADS>>>(timer, n, data, mask); });
    return sms * THREADS * STEPS * (KIND == COPY ? 32 : streams ? 16 : 1) / each;
  });
}

int main(int argc, char** argv) {
  cudaDeviceProp device = start(argc, argv);
  int all = device.multiProcessorCount;
  size_t cached = 1;
  while (cached * 8 <= size_t(device.l2CacheSize)) cached *= 2;
  size_t uncached = 64 * cached;
  data = zeroed<uint4>(2 * uncached / 16);
  for (int sms : {1, all}) {
    std::string name = sms == 1 ? "one_sm." : "l2.";
    size_t bytes = sms == 1 ? cached / 16 : cached;
    measure<READ>(name + "read", sms, bytes, 8);
    measure<WRITE>(name + "write", sms, bytes, 8);
    measure<GATHER>(name + "gather", sms, bytes, 4);
    measure<SCATTER>(name + "scatter", sms, bytes, 4);
    measure<ADD>(name + "add", sms, bytes, 8);
    measure<ADD_SCATTERED>(name + "add_scattered", sms, bytes, 4);
  }
  for (int bytes : {128, 512, 1024, 4096, 32768}) {
    measure<ADD>("hot.add_" + std::to_string(bytes), all, bytes, 2);
    measure<READ>("hot.read_" + std::to_string(bytes), all, bytes, 2);
  }
  measure<ADD_SCATTERED>("hot.add_scattered_1024", all, 1024, 1);
  measure<ADD_SCATTERED>("hot.add_scattered_8", all, 8, 1);
  measure<READ>("dram.read", all, uncached, 24);
  measure<WRITE>("dram.write", all, uncached, 24);
  measure<COPY>("dram.copy", all, uncached, 16);
  measure<GATHER>("dram.gather", all, uncached, 4);
  measure<SCATTER>("dram.scatter", all, uncached, 4);
}
