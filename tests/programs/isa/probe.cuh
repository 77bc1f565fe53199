// Harness for the instruction conformance cases: makes inputs, runs one kernel per form, prints one line per form.
//   ./case              every form's line
//   ./case dump [FORM]  every row of one form (or all) as "inputs : results" in hex, NaNs canonical
//   ./case raw [FORM]   the same with NaN bits as the device wrote them
// NAME.out is the H100's output. To find the row that differs, compare dumps with those that record.sh makes on a GPU.
// Forms that print "within bound" need not match their dumps: only rows marked OUTSIDE are wrong.
#pragma once
#include "inputs.h"

static bool within_bound(const Form &f, const u64 *row, u64 result) {
  Format from(f.operand[0]), to(f.result);
  real a = from.decode(row[0]), r = f.reference(a, from.decode(row[1])), got = to.decode(result), limit = ldexpl(1, to.bias + 1);
  if (isnan(r) || isnan(got)) return isnan(r) && isnan(got);
  if (isinf(r)) return got == r;
  if (r == 0 && got == 0) return !signbit(r) == !signbit(got);
  r = fmaxl(-limit, fminl(limit, r)), got = fmaxl(-limit, fminl(limit, got));
  return fabsl(got - r) <= f.tolerance(a, r, to.ulp(r));
}

int main(int argc, char **argv) {
  const bool raw = argc > 1 && !strcmp(argv[1], "raw"), dump = raw || (argc > 1 && !strcmp(argv[1], "dump"));
  static u64 in[MAX_ROWS * 4], out[MAX_ROWS * MAX_RESULTS];
  u64 *device_in, *device_out;
  if (cudaMalloc(&device_in, sizeof in) || cudaMalloc(&device_out, sizeof out)) return puts("cudaMalloc failed"), 1;
  int ran = 0, errors = 0;
  for (const Form *p = forms; p < forms + form_count; p++) {
    const Form &f = *p;
    if (argc > 2 && strcmp(argv[2], f.name)) continue;
    ran++;
    const int n = f.rows() * f.count;
    memset(in, 0, sizeof in);
    make_inputs(f, in);
    cudaMemcpy(device_in, in, f.rows() * 32, cudaMemcpyHostToDevice);
    cudaMemset(device_out, 0, n * 8);
    if (f.on_host) f.entry(device_in, device_out);
    else f.entry<<<f.blocks, f.threads, f.shared_bytes>>>(device_in, device_out);
    cudaError_t error = cudaGetLastError();
    if (!error) error = cudaDeviceSynchronize();
    if (!error) error = cudaMemcpy(out, device_out, n * 8, cudaMemcpyDeviceToHost);
    if (error) {
      printf("%s error %d\n", f.name, (int)error), errors++;
      continue;
    }
    u64 hash = 0;
    int outside = 0;
    if (dump) printf("# %s\n", f.name);
    for (int i = 0; i < f.rows(); i++) {
      u64 *row = in + 4 * i, *result = out + i * f.count;
      for (int k = 0; k < f.count; k++) {
        if (!raw) result[k] = canonical(f.result, result[k]);
        hash = Rng{hash ^ result[k]}.next();
      }
      bool bad = f.reference && !within_bound(f, row, *result);
      outside += bad;
      if (!dump) continue;
      for (int k = 0; k < f.arity; k++) printf("%llx ", row[k]);
      printf(":");
      for (int k = 0; k < f.count; k++) printf(" %llx", result[k]);
      puts(bad ? " OUTSIDE" : "");
    }
    if (dump) continue;
    printf("%s", f.name);
    if (f.reference && outside) printf(" OUTSIDE bound in %d of %d rows", outside, f.rows());
    else if (f.reference) printf(" within bound");
    else if (n > 9) printf(" %016llx", hash);
    else for (int i = 0; i < n; i++) printf(" %llx", out[i]);
    puts("");
  }
  cudaFree(device_in), cudaFree(device_out);
  if (!ran) fprintf(stderr, "no such form\n");
  return errors || !ran;
}

// ---- Writing forms.
template <class T> __device__ inline T from_bits(u64 x) { return (T)x; }
template <> __device__ inline float from_bits(u64 x) { return __uint_as_float((u32)x); }
template <> __device__ inline double from_bits(u64 x) { return __longlong_as_double(x); }
template <class T> __device__ inline u64 to_bits(T x) { return x; }
template <> __device__ inline u64 to_bits(float x) { return __float_as_uint(x); }
template <> __device__ inline u64 to_bits(double x) { return __double_as_longlong(x); }
template <class... T> __device__ inline void put(u64 *out, u32 row, T... x) {
  const u64 v[] = {to_bits(x)...};
#pragma unroll
  for (u32 k = 0; k < sizeof...(T); k++) out[row * sizeof...(T) + k] = v[k];
}
__device__ inline u32 mix(u32 h, u32 x) { return ((h << 7 | h >> 25) ^ x) * 0x2c1b3c6du + 1; }
__device__ inline u64 pair(u32 high, u32 low) { return (u64)high << 32 | low; }

#define TID threadIdx.x
#define LANE (threadIdx.x & 31)
#define ROW (blockIdx.x * blockDim.x + threadIdx.x)
#define ARG(k) in[4 * ROW + (k)]
#define GET(K, k) from_bits<T_##K>(ARG(k))
#define IN(K, k) C_##K(GET(K, k))
#define PUT(...) put(out, ROW, __VA_ARGS__)  // as many values as the form has results

#define DEFINE_(n, qualifier, on_host, ...) \
  qualifier void form##n(const u64 *, u64 *); \
  static int enrolled##n = enrol(__VA_ARGS__, form##n, on_host); \
  qualifier void form##n(const u64 *in, u64 *out)
#define DEFINE(n, ...) DEFINE_(n, __VA_ARGS__)
#define KERNEL(...) DEFINE(__COUNTER__, __global__, false, __VA_ARGS__)  // followed by the kernel's body
#define HOSTED(...) DEFINE(__COUNTER__, static, true, __VA_ARGS__)       // followed by host code that launches kernels

// ASMn: PTX text with result %0 of kind D and n operands. OPn: one instruction. Trailing arguments are Form options.
#define BODY(text, D, ...) { T_##D d; asm volatile(text : "=" C_##D(d) : __VA_ARGS__); PUT(d); }
#define ASM1(name, text, D, A, ...) KERNEL(Form(name, D, A) __VA_ARGS__) BODY(text, D, IN(A, 0))
#define ASM2(name, text, D, A, B, ...) KERNEL(Form(name, D, A, B) __VA_ARGS__) BODY(text, D, IN(A, 0), IN(B, 1))
#define ASM3(name, text, D, A, B, C, ...) KERNEL(Form(name, D, A, B, C) __VA_ARGS__) BODY(text, D, IN(A, 0), IN(B, 1), IN(C, 2))
#define ASM4(name, text, D, A, B, C, E, ...) \
  KERNEL(Form(name, D, A, B, C, E) __VA_ARGS__) BODY(text, D, IN(A, 0), IN(B, 1), IN(C, 2), IN(E, 3))
#define OP1(op, ...) ASM1(op, op " %0, %1;", __VA_ARGS__)
#define OP2(op, ...) ASM2(op, op " %0, %1, %2;", __VA_ARGS__)
#define OP3(op, ...) ASM3(op, op " %0, %1, %2, %3;", __VA_ARGS__)
#define OP4(op, ...) ASM4(op, op " %0, %1, %2, %3, %4;", __VA_ARGS__)
#define UNARY(op, K) OP1(op, K, K)
#define BINARY(op, K) OP2(op, K, K, K)
#define TERNARY(op, K) OP3(op, K, K, K, K)
// Predicate results: p alone, or p in bit 0 and q in bit 1.
#define WITH_P(text) "{.reg .pred p; " text " selp.u32 %0, 1, 0, p;}"
#define WITH_PQ(text) "{.reg .pred p, q, c; .reg .b32 t; " text " selp.u32 t, 1, 0, p; @q or.b32 t, t, 2; mov.b32 %0, t;}"
#define SETP(op, K) ASM2(op, WITH_P(op " p, %1, %2;"), I32, K, K)
