// Throughput of one SM's load/store unit for each pattern of addresses: shared, constant and global memory.
#include "micro.cuh"

constexpr int STEPS = 8, WARPS = 32, SHARED_BYTES = 16384;
__constant__ unsigned constants[1024];

// Lane i accesses the byte at `offset + i / group * stride`.
struct Pattern {
  const char* name;
  int stride, group, offset;
};

__device__ unsigned fold(unsigned v) { return v; }
__device__ unsigned fold(uint2 v) { return v.x ^ v.y; }
__device__ unsigned fold(uint4 v) { return v.x ^ v.y ^ v.z ^ v.w; }

enum Kind {
  SHARED_LOAD,
  SHARED_STORE,
  SHARED_ADD,
  SHARED_FLOAT_ADD,
  CONSTANT_LOAD,
  GLOBAL_LOAD,
  GLOBAL_STORE,
  GLOBAL_ADD
};

// `zero` moves the addresses as far as the compiler knows, so that it keeps every access.
template <Kind KIND, class T>
__global__ void accesses(Timer* timer, int rounds, Pattern pattern, char* global, int zero) {
  __shared__ __align__(16) char shared[SHARED_BYTES];
  int at = pattern.offset + threadIdx.x % 32 / pattern.group * pattern.stride;
  if (KIND == GLOBAL_STORE || KIND == GLOBAL_ADD) at += threadIdx.x / 32 * 32768;
  if (zero) shared[threadIdx.x] = 1;
  unsigned sum = 0, began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++, at += zero)
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      char *near = shared + at + step * 1024, *far = global + at + step * 4096;
      if (KIND == SHARED_LOAD) sum ^= fold(*(T*)near);
      if (KIND == SHARED_STORE) *(T*)near = T{unsigned(round)};
      if (KIND == SHARED_ADD) atomicAdd((int*)near, round);
      if (KIND == SHARED_FLOAT_ADD) atomicAdd((float*)near, 1.0f);
      if (KIND == CONSTANT_LOAD) sum ^= *(unsigned*)((char*)constants + at + step * 128);
      if (KIND == GLOBAL_LOAD) sum ^= fold(*(T*)far);
      if (KIND == GLOBAL_STORE) *(T*)far = T{unsigned(round)};
      if (KIND == GLOBAL_ADD) atomicAdd((int*)far, round);
    }
  end(timer, began, sum + shared[zero]);
}

template <Kind KIND, class T = unsigned>
void measure(std::string name, std::vector<Pattern> patterns) {
  static char* global = zeroed<char>(2 << 20);
  for (Pattern pattern : patterns)
    report(name + "." + pattern.name, "SM cycles per warp instruction", [=] {
      auto launch = [=](Timer* timer, int n) { accesses<KIND, T><<<1, WARPS * 32>>>(timer, n, pattern, global, 0); };
      return per_round(16, launch) / (STEPS * WARPS);
    });
}

int main(int argc, char** argv) {
  start(argc, argv);
  Pattern same{"same", 0, 1, 0}, halves{"halves", 64, 16, 0}, shifted{"shifted", 4, 1, 16},
      two_rows{"two_rows", 2064, 16, 0};
  Pattern by4{"stride_4", 4, 1, 0}, by8{"stride_8", 8, 1, 0}, by16{"stride_16", 16, 1, 0}, by32{"stride_32", 32, 1, 0};
  Pattern by128{"stride_128", 128, 1, 0}, by132{"stride_132", 132, 1, 0}, pairs{"pairs", 16, 2, 0};
  measure<SHARED_LOAD>("shared_load", {same, by4, by8, by128, by132});
  measure<SHARED_LOAD, uint2>("shared_load_8", {same, halves, by8});
  measure<SHARED_LOAD, uint4>("shared_load_16", {same, halves, pairs, by16});
  measure<SHARED_STORE>("shared_store", {by4, by8, by128});
  measure<SHARED_STORE, uint4>("shared_store_16", {by16});
  measure<SHARED_ADD>("shared_add", {by4, by8, by128, halves, pairs});
  measure<SHARED_FLOAT_ADD>("shared_float_add", {by4, pairs});
  measure<CONSTANT_LOAD>("constant_load", {same, halves, by4});
  measure<GLOBAL_LOAD>("global_load", {same, by4, shifted, two_rows, by8, by32, by128, by132});
  measure<GLOBAL_LOAD, uint2>("global_load_8", {same, by8});
  measure<GLOBAL_LOAD, uint4>("global_load_16", {same, by16});
  measure<GLOBAL_STORE>("global_store", {same, by4, shifted, by32, by128});
  measure<GLOBAL_STORE, uint4>("global_store_16", {by16});
  measure<GLOBAL_ADD>("global_add", {by4, by32, by128});
}
