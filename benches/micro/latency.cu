// Load-to-use latency of each level of memory: one thread follows a chain of pointers.
#include "micro.cuh"

constexpr int LINE = 128;
__constant__ unsigned constants[256];

enum Kind { LOAD, ATOMIC, STORE_THEN_LOAD, FENCE };

template <Kind KIND>
__global__ void chase(Timer* timer, int hops, char** at) {
  unsigned began = begin();
#pragma unroll 8
  for (int hop = 0; hop < hops; hop++) {
    if (KIND == STORE_THEN_LOAD || KIND == FENCE) asm volatile("st.global.u64 [%0+8], %0;" ::"l"(at));
    if (KIND == FENCE) __threadfence();
    if (KIND == ATOMIC) asm volatile("atom.global.add.u64 %0, [%0], 0;" : "+l"(at));
    else asm volatile("ld.global.u64 %0, [%0];" : "+l"(at));
  }
  end(timer, began, unsigned(size_t(at)));
}

template <int SPACE>
__global__ void chase_offsets(Timer* timer, int hops) {
  __shared__ unsigned shared[256];
  for (int i = 0; i < 256; i++) shared[i] = constants[i];
  unsigned at = threadIdx.x, began = begin();
#pragma unroll 8
  for (int hop = 0; hop < hops; hop++) {
    unsigned* word = (unsigned*)((char*)shared + at);
    at = SPACE == 0 ? *(unsigned*)((char*)constants + at) : SPACE == 1 ? *word : atomicAdd(word, at);
  }
  end(timer, began, at);
}

// A ring through all lines of a buffer, in an order that defeats prefetching. `lines` is a power of two.
char** ring(size_t lines) {
  char* base = zeroed<char>(lines * LINE);
  std::vector<char*> words(lines * LINE / 8);
  for (size_t i = 0; i < lines; i++) words[i * LINE / 8] = base + (i * 1664525 + 12345) % lines * LINE;
  must(cudaMemcpy(base, words.data(), lines * LINE, cudaMemcpyHostToDevice));
  return (char**)base;
}

template <Kind KIND>
double warm(size_t lines, int hops) {
  char** at = ring(lines);
  return per_round(hops, [=](Timer* timer, int n) { chase<KIND><<<1, 1>>>(timer, n, at); });
}

double first_touch(char** at, int hops) {
  return cycles([=](Timer* t) { chase<LOAD><<<1, 1>>>(t, hops, at); }, 1) / hops;
}

int main(int argc, char** argv) {
  size_t l2_bytes = start(argc, argv).l2CacheSize;
  report("constant", "cycles",
         [] { return per_round(256, [](Timer* t, int n) { chase_offsets<0><<<1, 1>>>(t, n); }); });
  report("shared", "cycles", [] { return per_round(256, [](Timer* t, int n) { chase_offsets<1><<<1, 1>>>(t, n); }); });
  report("shared_atomic", "cycles",
         [] { return per_round(256, [](Timer* t, int n) { chase_offsets<2><<<1, 1>>>(t, n); }); });
  report("l1", "cycles", [] { return warm<LOAD>(16, 256); });
  report("l1_after_store", "cycles", [] { return warm<STORE_THEN_LOAD>(16, 256); });
  report("l2", "cycles", [] { return warm<LOAD>(4096, 1024); });
  report("l2_first_touch", "cycles", [] { return first_touch(ring(4096), 2048); });
  report("atomic", "cycles", [] { return warm<ATOMIC>(1024, 512); });
  report("fence_and_load", "cycles", [] { return warm<FENCE>(1024, 256); });
  report("dram", "cycles", [=] {
    char** at = ring(1 << 16);
    zeroed<char>(4 * l2_bytes);
    return first_touch(at, 2048);
  });
}
