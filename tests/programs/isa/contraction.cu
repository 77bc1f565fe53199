// nvcc: -arch=sm_90
// Which multiplications a GPU's compiler fuses into the additions that use them.
#include <cstdint>
#include <cstdio>
#include <cstring>

constexpr int ROWS = 64;

// Each form reads %1 to %4, may branch on %5, which is 2, and may store to [%6].
#define FORMS(X, T) \
    X(plus, "mul" T " t, %1, %2; add" T " %0, t, %3;") \
    X(plus_second, "mul" T " t, %1, %2; add" T " %0, %3, t;") \
    X(minus, "mul" T " t, %1, %2; sub" T " %0, t, %3;") \
    X(taken_away, "mul" T " t, %1, %2; sub" T " %0, %3, t;") \
    X(constants, "mul" T " t, %1, 1.7; sub" T " %0, 0.3, t;") \
    X(rounded_product, "mul.rn" T " t, %1, %2; add" T " %0, t, %3;") \
    X(rounded_sum, "mul" T " t, %1, %2; add.rn" T " %0, t, %3;") \
    X(negated, "mul" T " t, %1, %2; neg" T " u, t; add" T " %0, u, %3;") \
    X(absolute, "mul" T " t, %1, %2; abs" T " u, t; add" T " %0, u, %3;") \
    X(moved, "mul" T " t, %1, %2; mov" T " u, t; add" T " %0, u, %3;") \
    X(doubled, "mul" T " t, %1, %2; add" T " u, t, t; sub.rn" T " %0, u, %3;") \
    X(two_products, "mul" T " t, %1, %2; mul" T " u, %3, %4; add" T " %0, t, u;") \
    X(two_products_swapped, "mul" T " t, %1, %2; mul" T " u, %3, %4; add" T " %0, u, t;") \
    X(difference, "mul" T " t, %1, %2; mul" T " u, %3, %4; sub" T " %0, t, u;") \
    X(difference_swapped, "mul" T " t, %1, %2; mul" T " u, %3, %4; sub" T " %0, u, t;") \
    X(two_sums, "mul" T " t, %1, %2; add" T " u, t, %4; sub" T " %0, t, %3; st" T " [%6], u;") \
    X(six_sums, "mul" T " t, %1, %2; add" T " u, t, %4; sub" T " u, t, u; add" T " u, t, u; add" T " u, t, u;" \
                "add" T " u, t, u; sub" T " %0, t, %3; st" T " [%6], u;") \
    X(also_stored, "mul" T " t, %1, %2; sub" T " %0, t, %3; st" T " [%6], t;") \
    X(also_multiplied, "mul" T " t, %1, %2; sub" T " %0, t, %3; mul" T " u, t, %4; st" T " [%6], u;") \
    X(first_also_stored, "mul" T " t, %1, %2; mul" T " u, %3, %4; sub" T " %0, t, u; st" T " [%6], t;") \
    X(first_also_summed, "mul" T " t, %1, %2; mul" T " u, %3, %4; sub" T " %0, t, u; add" T " v, t, %4; st" T " [%6], v;") \
    X(second_also_summed, "mul" T " t, %1, %2; mul" T " u, %3, %4; sub" T " %0, t, u; add" T " v, u, %2; st" T " [%6], v;") \
    X(across_a_barrier, "mul" T " t, %1, %2; bar.sync 0; sub" T " %0, t, %3;") \
    X(guarded, "mul" T " t, %1, %2; mov" T " %0, %4; setp.ne.u32 p, %5, 0; @p sub" T " %0, t, %3;") \
    X(across_a_branch, "mul" T " t, %1, %2; setp.eq.u32 p, %5, 0; @p bra L; st" T " [%6], %4; bar.sync 0; L: sub" T " %0, t, %3;") \
    X(across_a_division, "mul" T " t, %1, %2; div.rn" T " u, %3, %4; sub" T " %0, t, u;") \
    X(constant_across_a_division, "mul" T " t, %1, 1.7; div.rn" T " u, %3, %4; sub" T " %0, t, u;") \
    X(across_a_root, "mul" T " t, %1, %2; abs" T " v, %3; sqrt.rn" T " u, v; sub" T " %0, t, u;") \
    X(across_a_reciprocal, "mul" T " t, %1, %2; rcp.rn" T " u, %3; sub" T " %0, t, u;") \
    X(across_a_quotient, "mul" T " t, %1, %2; div.u32 n, 77, %5; cvt.rn" T ".u32 u, n; sub" T " %0, t, u;") \
    X(across_a_long_quotient, "mul" T " t, %1, %2; rem.u64 w, 77, %6; cvt.rn" T ".u64 u, w; sub" T " %0, t, u;") \
    X(into_a_loop, "mul" T " t, %1, %2; mov" T " %0, %3; mov.u32 n, %5; L: sub" T " %0, %0, t; sub.u32 n, n, 1;" \
                   "setp.ne.u32 p, n, 0; @p bra L;")

#define SINGLE_FORMS(X) \
    X(both_flush, "mul.ftz.f32 t, %1, %2; sub.ftz.f32 %0, %3, t;") \
    X(product_flushes, "mul.ftz.f32 t, %1, %2; sub.f32 %0, %3, t;") \
    X(sum_flushes, "mul.f32 t, %1, %2; sub.ftz.f32 %0, %3, t;") \
    X(sum_saturates, "mul.f32 t, %1, %2; sub.sat.f32 %0, %3, t;") \
    X(product_saturates, "mul.sat.f32 t, %1, %2; sub.f32 %0, %3, t;") \
    X(half, NARROW(".b16", "cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; cvt.rn.f16.f32 c, %3;", ".f16", "cvt.f32.f16 %0, d;")) \
    X(brain, NARROW(".b16", "cvt.rn.bf16.f32 a, %1; cvt.rn.bf16.f32 b, %2; cvt.rn.bf16.f32 c, %3;", ".bf16", "cvt.f32.bf16 %0, d;")) \
    X(halves, NARROW(".b32", PAIRS(".f16x2"), ".f16x2", "mov.b32 %0, d;")) \
    X(brains, NARROW(".b32", PAIRS(".bf16x2"), ".bf16x2", "mov.b32 %0, d;"))

#define PAIRS(T) "cvt.rn" T ".f32 a, %1, %2; cvt.rn" T ".f32 b, %2, %3; cvt.rn" T ".f32 c, %3, %4;"
#define NARROW(bits, before, T, after) ".reg " bits " a, b, c, d, e;" before "mul" T " e, a, b; sub" T " d, c, e;" after

#define KERNEL(Type, type, c, name, text) \
    __global__ void name(const Type *in, Type *out, unsigned two) { \
        const Type *x = in + 4 * threadIdx.x; \
        asm volatile("{ .reg " type " t, u, v; .reg .u32 n; .reg .u64 w; .reg .pred p;" text "}" \
                     : "=" c(out[threadIdx.x]) \
                     : c(x[0]), c(x[1]), c(x[2]), c(x[3]), "r"(two), "l"(out + ROWS + threadIdx.x) : "memory"); \
    }
#define SINGLE(name, text) KERNEL(float, ".f32", "f", name, text)
#define DOUBLE(name, text) KERNEL(double, ".f64", "d", name, text)
FORMS(SINGLE, ".f32")
SINGLE_FORMS(SINGLE)
FORMS(DOUBLE, ".f64")

template <class T> void run(const char *name, void (*kernel)(const T *, T *, unsigned)) {
    T *p;
    cudaMallocManaged(&p, 6 * ROWS * sizeof(T));
    memset(p, 0, 6 * ROWS * sizeof(T));
    uint64_t seed = 1, hash = 0;
    for (int i = 0; i < 4 * ROWS; i++) p[i] = int64_t(seed = seed * 6364136223846793005u + 1442695040888963407u) / 9e18;
    kernel<<<1, ROWS>>>(p, p + 4 * ROWS, 2);
    if (cudaDeviceSynchronize()) puts("failed");
    for (size_t i = 0; i < 2 * ROWS * sizeof(T); i++) hash = (hash ^ ((uint8_t *)(p + 4 * ROWS))[i]) * 1099511628211u;
    printf("f%d %s %08x\n", 8 * (int)sizeof(T), name, unsigned(hash >> 32));
}

int main() {
#define RUN_SINGLE(name, text) run<float>(#name, name);
#define RUN_DOUBLE(name, text) run<double>(#name, name);
    FORMS(RUN_SINGLE, "")
    SINGLE_FORMS(RUN_SINGLE)
    FORMS(RUN_DOUBLE, "")
}
