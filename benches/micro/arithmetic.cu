// Latency and throughput of arithmetic, branches and barriers on one SM.
#include "micro.cuh"

constexpr int STEPS = 16;

// Each result feeds the next two operations, which keeps the compiler from merging any.
template <class Op, class T, int CHAINS>
__global__ void chains(Timer* timer, int rounds, T seed) {
  T a[CHAINS], b[CHAINS], sum = 0;
  for (int c = 0; c < CHAINS; c++) a[c] = seed + T(threadIdx.x + c), b[c] = a[c] + seed;
  unsigned began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int step = 0; step < STEPS / 2; step++) {
      for (int c = 0; c < CHAINS; c++) a[c] = Op()(a[c], b[c], seed);
      for (int c = 0; c < CHAINS; c++) b[c] = Op()(b[c], a[c], seed);
    }
  for (int c = 0; c < CHAINS; c++) sum += a[c] + b[c];
  end(timer, began, unsigned(sum));
}

template <class Op, class T>
void measure(std::string name) {
  report(name + ".latency", "cycles", [] {
    return per_round(16, [](Timer* timer, int n) { chains<Op, T, 1><<<1, 32>>>(timer, n, T(3)); }) / STEPS;
  });
  report(name + ".interval", "SM cycles per warp instruction", [] {
    return per_round(8, [](Timer* timer, int n) { chains<Op, T, 4><<<1, 512>>>(timer, n, T(3)); }) / (STEPS * 4 * 16);
  });
}

// `b` is the latest result, `a` the one before, and `k` a value that the compiler does not know.
#define OPERATIONS(X)                                           \
  X(int_add, unsigned, a + b)                                   \
  X(int_shift, unsigned, __funnelshift_l(a, b, k))              \
  X(int_mad, unsigned, a* b + k)                                \
  X(int_select, int, b > k ? a : b + 1)                         \
  X(int_div, int, 0x7fffffff / b + k)                           \
  X(int_rem, unsigned, (b + a) % k)                             \
  X(int64_add, unsigned long long, a + b)                       \
  X(int64_mul, unsigned long long, a* b)                        \
  X(int64_div, unsigned long long, ~0ull / b + k)               \
  X(bit_count, unsigned, __popc(b))                             \
  X(fp32_mad, float, fmaf(a, b, k))                             \
  X(fp32_div, float, k / b)                                     \
  X(fp32_sqrt, float, sqrtf(b))                                 \
  X(fp32_rsqrt, float, rsqrtf(b))                               \
  X(fp32_fast_sin, float, __sinf(b))                            \
  X(fp32_fast_exp, float, __expf(-b))                           \
  X(convert, float, __int2float_rn(__float_as_int(b)))          \
  X(convert_rounding, float, __int_as_float(__float2int_rn(b))) \
  X(convert_fp64, float, float(double(b) * 1.000001))           \
  X(fp64_mad, double, fma(a, b, k))                             \
  X(fp64_div, double, k / b)                                    \
  X(fp64_sqrt, double, sqrt(b))                                 \
  X(shuffle, unsigned, __shfl_xor_sync(~0u, b, k))              \
  X(vote, unsigned, __ballot_sync(~0u, b > threadIdx.x))

#define DEFINE(name, T, expression)                               \
  struct name {                                                   \
    __device__ T operator()(T a, T b, T k) { return expression; } \
  };
OPERATIONS(DEFINE)

__global__ void loop(Timer* timer, int rounds, unsigned k) {
  unsigned x = threadIdx.x, began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++) x = x * x + k;
  end(timer, began, x);
}

// Odd and even lanes go round inner loops of different lengths.
__global__ void divergent_loop(Timer* timer, int rounds, unsigned k) {
  unsigned x = threadIdx.x, began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll 1
    for (unsigned turn = 0; turn < (threadIdx.x & 1) + k; turn++) x = x * x + k;
  end(timer, began, x);
}

__global__ void barriers(Timer* timer, int rounds) {
  unsigned began = begin();
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int step = 0; step < STEPS; step++) __syncthreads();
  end(timer, began, 0);
}

int main(int argc, char** argv) {
  start(argc, argv);
#define MEASURE(name, T, expression) measure<name, T>(#name);
  OPERATIONS(MEASURE)
  for (int threads : {32, 256, 1024}) {
    std::string warps = "." + std::to_string(threads / 32) + "_warps";
    report("loop" + warps, "cycles",
           [=] { return per_round(64, [=](Timer* t, int n) { loop<<<1, threads>>>(t, n, 1); }); });
    report("divergent_loop" + warps, "cycles",
           [=] { return per_round(64, [=](Timer* t, int n) { divergent_loop<<<1, threads>>>(t, n, 1); }); });
    report("barrier" + warps, "cycles",
           [=] { return per_round(8, [=](Timer* t, int n) { barriers<<<1, threads>>>(t, n); }) / STEPS; });
  }
}
