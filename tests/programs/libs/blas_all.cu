// nvcc: -lcublas
// Every real routine of levels 1 to 3 in both precisions and with each option, and the complex and 64-bit ones.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "check.h"

const int M = 37, N = 11, K = 19, LD = 41, SIZE = 2000;
const cublasOperation_t OP_N = CUBLAS_OP_N, OP_T = CUBLAS_OP_T, OP_C = CUBLAS_OP_C;
cublasHandle_t h;

// Makes a call on fresh contents of c, and prints its status and what c has become.
#define CHECK(...) \
    do { \
        OK(cudaMemcpy(c, fresh, SIZE * sizeof(T), cudaMemcpyDeviceToDevice)); \
        printf("%d ", quietly([&] { return int(__VA_ARGS__); })); \
        print_sum(#__VA_ARGS__, c, SIZE); \
    } while (0)
#define BOTH(name) pick(T(), cublasS##name, cublasD##name)
template <class S, class D> S pick(float, S single, D) { return single; }
template <class S, class D> D pick(double, S, D wide) { return wide; }

// Whole numbers, with 1, -1 or 2 wherever a diagonal may lie, so that solutions are exact.
template <class T> T *solvable() {
    auto v = small<T>(SIZE, 9);
    for (T &x : v) x = x > 2 ? 2 : x > 0 ? 1 : -1;
    return upload(v);
}

template <class T> void real_routines() {
    T *a = upload(small<T>(SIZE, 1)), *b = upload(small<T>(SIZE, 2)), *fresh = upload(small<T>(SIZE, 3)), *c = zeros<T>(SIZE);
    T *t = solvable<T>(), *nans = upload(std::vector<T>(SIZE, NAN)), two = 2, half = -0.5, zero = 0, r;
    CHECK(BOTH(rot)(h, 300, c, 2, c + 1000, -3, &two, &half));
    for (T flag : {-2, -1, 0, 1}) {
        const T param[] = {flag, 2, -3, 0.5, 4};
        CHECK(BOTH(rotm)(h, 300, c, -1, c + 1000, 2, param));
    }
    for (auto v : std::vector<std::vector<T>>{{3, 4, 0, 0}, {-12, 5, 0, 0}, {0, -2, 0, 0}, {0, 0, 0, 0}}) {
        OK(BOTH(rotg)(h, &v[0], &v[1], &v[2], &v[3]));
        printf("rotg %.5f %.5f %.5f %.5f\n", v[0] + 0.0, v[1] + 0.0, v[2] + 0.0, v[3] + 0.0);
    }
    for (auto v : std::vector<std::vector<T>>{{2, 3, 4, 1}, {2, 3, 1, 4}, {2, 3, 1, 0}, {-1, 3, 1, 1}, {1e9, 3, 4, 1}}) {
        T p[5] = {};
        OK(BOTH(rotmg)(h, &v[0], &v[1], &v[2], &v[3], p));
        printf("rotmg %.4g %.4g %.4g: %g %.4g %.4g %.4g %.4g\n", v[0], v[1], v[2], p[0], p[1], p[2], p[3], p[4]);
    }
    T huge = sizeof(T) == 4 ? 1e30 : 1e300;
    OK(BOTH(nrm2)(h, 2, upload<T>({3 * huge, -4 * huge}), 1, &r));
    printf("nrm2 %.5g\n", r);
    T *many = upload(small<T>(100000, 4));
    OK(BOTH(dot)(h, 99999, many, 1, many + 1, -1, &r));
    printf("dot %g\n", r);
    int index;
    OK(cudaMemcpy(many + 77777, &huge, sizeof huge, cudaMemcpyHostToDevice));
    OK(pick(T(), cublasIsamax, cublasIdamax)(h, 100000, many, 1, &index));
    printf("amax %d\n", index);

    for (auto op : {OP_N, OP_T}) {
        CHECK(BOTH(gemv)(h, op, M, K, &two, a, LD, b, -2, &half, c, 3));
        CHECK(BOTH(gemvStridedBatched)(h, op, M, N, &two, a, LD, 500, b, 1, 50, &half, c, 1, 60, 3));
        CHECK(BOTH(gbmv)(h, op, M, K, 3, 2, &two, a, LD, b, 1, &half, c, -1));
        CHECK(BOTH(gemm)(h, op, op, M, M, K, &zero, nans, LD, nans, LD, &half, c, LD));
        CHECK(BOTH(geam)(h, op, OP_T, M, N, &two, a, LD, &half, b, LD, c, LD));
        CHECK(BOTH(geam)(h, op, OP_N, M, N, &two, a, LD, &zero, nans, LD, c, LD));
    }
    for (auto uplo : {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER}) {
        CHECK(BOTH(symv)(h, uplo, M, &two, a, LD, b, 2, &half, c, 1));
        CHECK(BOTH(sbmv)(h, uplo, M, 4, &two, a, LD, b, 1, &half, c, 1));
        CHECK(BOTH(spmv)(h, uplo, M, &two, a, b, -1, &half, c, 1));
        CHECK(BOTH(syr)(h, uplo, M, &two, a, 2, c, LD));
        CHECK(BOTH(spr)(h, uplo, M, &two, a, -1, c));
        CHECK(BOTH(syr2)(h, uplo, M, &two, a, 1, b, 2, c, LD));
        CHECK(BOTH(spr2)(h, uplo, M, &two, a, 1, b, -2, c));
        for (auto side : {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT}) {
            CHECK(BOTH(symm)(h, side, uplo, M, N, &two, a, LD, b, LD, &half, c, LD));
            CHECK(BOTH(dgmm)(h, side, M, N, a, LD, b, uplo ? 2 : -1, c, LD));
        }
        for (auto op : {OP_N, OP_T}) {
            CHECK(BOTH(syrk)(h, uplo, op, M, K, &two, a, LD, &half, c, LD));
            CHECK(BOTH(syr2k)(h, uplo, op, M, K, &two, a, LD, b, LD, &half, c, LD));
            CHECK(BOTH(syrkx)(h, uplo, op, M, K, &two, a, LD, a, LD, &half, c, LD));
            for (auto diag : {CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT}) {
                CHECK(BOTH(trmv)(h, uplo, op, diag, M, a, LD, c, 2));
                CHECK(BOTH(tbmv)(h, uplo, op, diag, M, 3, a, LD, c, -1));
                CHECK(BOTH(tpmv)(h, uplo, op, diag, M, a, c, 1));
                CHECK(BOTH(trsv)(h, uplo, op, diag, 7, t, LD, c, -2));
                CHECK(BOTH(tbsv)(h, uplo, op, diag, 7, 2, t, LD, c, 1));
                CHECK(BOTH(tpsv)(h, uplo, op, diag, 7, t, c, 1));
                for (auto side : {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT}) {
                    CHECK(BOTH(trmm)(h, side, uplo, op, diag, M, N, &two, a, LD, diag ? c : b, LD, c, LD));
                    CHECK(BOTH(trsm)(h, side, uplo, op, diag, 7, 6, &half, t, LD, c, LD));
                }
            }
        }
    }
    CHECK(BOTH(trsmBatched)(h, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, OP_N, CUBLAS_DIAG_NON_UNIT, 7, 6, &two, upload<T *>({t, t + 5}), LD, upload<T *>({c + 900, c}), LD, 2));
    CHECK(BOTH(gemvBatched)(h, OP_N, M, N, &two, upload<T *>({a, b}), LD, upload<T *>({b, a}), 2, &half, upload<T *>({c + 900, c}), 3, 2));

    puts("== bad arguments");
    CHECK(BOTH(gemv)(h, OP_N, M, K, &two, a, LD, b, 0, &half, c, 1));
    CHECK(BOTH(gemv)(h, OP_N, M, 0, &two, a, LD, b, 1, &half, c, 1));
    CHECK(BOTH(gbmv)(h, OP_N, M, K, 3, 2, &two, a, 5, b, 1, &half, c, 1));
    CHECK(BOTH(ger)(h, M, K, &two, a, 1, b, 1, c, M - 1));
    CHECK(BOTH(symv)(h, (cublasFillMode_t)9, M, &two, a, LD, b, 1, &half, c, 1));
    CHECK(BOTH(syrk)(h, CUBLAS_FILL_MODE_LOWER, OP_N, M, -1, &two, a, LD, &half, c, LD));
    CHECK(BOTH(geam)(h, OP_T, OP_N, M, M, &two, c, LD, &half, b, LD, c, LD));
}

void other_routines() {
    using T = float;
    T *a = upload(small<T>(SIZE, 1)), *b = upload(small<T>(SIZE, 2)), *fresh = upload(small<T>(SIZE, 3)), *c = zeros<T>(SIZE), two = 2;
    cuComplex *x = (cuComplex *)a, *y = (cuComplex *)b, *z = (cuComplex *)c, alpha = {2, -1}, beta = {0, 3};
    for (auto ta : {OP_N, OP_T, OP_C}) {
        for (auto tb : {OP_N, OP_C}) CHECK(cublasCgemm(h, ta, tb, 20, N, K, &alpha, x, 21, y, 22, &beta, z, 23));
        CHECK(cublasCgemv(h, ta, 20, N, &alpha, x, 21, y, 1, &beta, z, 2));
        CHECK(cublasCgeam(h, ta, OP_C, 20, N, &alpha, x, 21, &beta, y, 22, z, 23));
    }
    CHECK(cublasCaxpy(h, 300, &alpha, x, 1, z, 2));
    CHECK(cublasCscal(h, 300, &alpha, z, 2));
    CHECK(cublasSaxpy_64(h, 300, &two, a, -1, c, 2));
    CHECK(cublasSgemm_64(h, OP_N, OP_T, M, N, K, &two, a, LD, b, LD, &two, c, LD));
    nv_bfloat16 *brain = upload(small<nv_bfloat16>(SIZE, 5));
    CHECK(cublasGemmStridedBatchedEx(h, OP_N, OP_T, M, N, K, &two, brain, CUDA_R_16BF, LD, 100, brain, CUDA_R_16BF, LD, 200, &two,
                                     c, CUDA_R_32F, LD, 500, 3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    __half *halves = upload(small<__half>(SIZE, 6)), *result = zeros<__half>(SIZE), one = 1.f;
    CHECK(cublasSgemmEx(h, OP_T, OP_N, M, N, K, &two, halves, CUDA_R_16F, LD, halves, CUDA_R_16F, LD, &two, c, CUDA_R_32F, LD));
    OK(cublasHgemm(h, OP_N, OP_N, M, N, K, &one, halves, LD, halves, LD, &one, result, LD));
    print_sum("hgemm", result, SIZE);
    double *wide = upload(small<double>(SIZE, 7)), *out = upload(small<double>(SIZE, 8));
    cuDoubleComplex unit = {1, 2}, *w = (cuDoubleComplex *)wide;
    OK(cublasZgemm(h, OP_C, OP_T, 20, N, K, &unit, w, 21, w, 22, &unit, (cuDoubleComplex *)out, 23));
    print_sum("zgemm", out, SIZE);
    float *large = upload(small<float>(300 * 300, 9)), *product = zeros<float>(300 * 300);
    OK(cublasSgemm(h, OP_T, OP_N, 299, 290, 70, &two, large, 300, large + 7, 300, &two, product, 300));
    print_sum("large", product, 300 * 300);
}

int main() {
    OK(cublasCreate(&h));
    real_routines<float>();
    real_routines<double>();
    other_routines();
}
