// Scaffolding for the microbenchmarks. Each prints lines of `name<TAB>value<TAB>unit`, timed by the SM's own clock,
// so the same binary gives comparable figures on a card and on warpsim. An argument keeps the names that start with it.
#pragma once
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

inline const char* wanted = "";

inline void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  printf("CUDA error %d\n", int(status));
  exit(1);
}

inline cudaDeviceProp start(int argc, char** argv) {
  if (argc > 1) wanted = argv[1];
  cudaDeviceProp device;
  must(cudaGetDeviceProperties(&device, 0));
  return device;
}

template <class T> T* zeroed(size_t count) {
  T* memory;
  must(cudaMalloc(&memory, count * sizeof(T)));
  must(cudaMemset(memory, 0, count * sizeof(T)));
  return memory;
}

// The longest time that any block has measured, and a place for results that must not be optimised away.
struct Timer {
  unsigned cycles, sink;
};

__device__ inline unsigned begin() {
  __syncthreads();
  return clock();
}

__device__ inline void end(Timer* timer, unsigned began, unsigned result) {
  if (result == 0x12345679) timer->sink = result;
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(&timer->cycles, unsigned(clock()) - began);
}

// The cycles of the last of `runs` launches. Earlier ones warm the caches.
template <class Launch> double cycles(Launch launch, int runs = 2) {
  static Timer* timer = zeroed<Timer>(1);
  Timer result;
  for (int run = 0; run < runs; run++) {
    must(cudaMemset(timer, 0, sizeof result));
    launch(timer);
    must(cudaMemcpy(&result, timer, sizeof result, cudaMemcpyDeviceToHost));
  }
  return result.cycles;
}

// The cycles of one more round, free of fixed costs: `launch(timer, rounds)` is timed at two lengths.
template <class Launch> double per_round(int rounds, Launch launch) {
  auto timed = [&](int n) { return cycles([&](Timer* timer) { launch(timer, n); }); };
  return (timed(2 * rounds) - timed(rounds)) / rounds;
}

template <class Measure> void report(const std::string& name, const char* unit, Measure measure) {
  if (name.rfind(wanted, 0) == 0) printf("%s\t%.2f\t%s\n", name.c_str(), double(measure()), unit);
}
