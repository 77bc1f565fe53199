// nvcc: -arch=sm_80
// Latency and throughput of the tensor cores on one SM.
#include "micro.cuh"

constexpr int STEPS = 8;

#define MMA(name, shape_and_types)                                                                     \
  struct name {                                                                                        \
    __device__ void operator()(float* d, unsigned x) {                                                 \
      asm volatile("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" \
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                    \
                   : "r"(x));                                                                          \
    }                                                                                                  \
  };
MMA(mma_f16, "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")

template <class Op, int CHAINS> __global__ void chains(Timer* timer, int rounds, unsigned x) {
  float d[CHAINS][4] = {}, sum = 0;
  for (int c = 0; c < CHAINS; c++) d[c][0] = c;
  unsigned began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      for (int c = 0; c < CHAINS; c++) Op()(d[c], x);
  for (int c = 0; c < CHAINS; c++) sum += d[c][0] + d[c][1] + d[c][2] + d[c][3];
  end(timer, began, unsigned(sum));
}

template <class Op> void measure(std::string name) {
  report(name + ".latency", "cycles",
         [] { return per_round(8, [](Timer* timer, int n) { chains<Op, 1><<<1, 32>>>(timer, n, 0); }) / STEPS; });
  report(name + ".interval", "SM cycles per warp instruction", [] {
    return per_round(4, [](Timer* timer, int n) { chains<Op, 4><<<1, 512>>>(timer, n, 0); }) / (STEPS * 4 * 16);
  });
}

int main(int argc, char** argv) {
  start(argc, argv);
  measure<mma_f16>("mma_f16");
  measure<mma_tf32>("mma_tf32");
}
