// nvcc: -lcurand
// Sobol's sequences from cuRAND's host API, and the direction vectors that its device API needs.
#include <curand.h>
#include "check.h"

const size_t N = 3 * 5000;

template <class T> void print_some(const char *label, const T *p, int digits) {
    auto v = download(p, N);
    printf("%s:", label);
    for (size_t i : {0, 1, 2, 3, 4999, 5000, 5001, 7777, 10000, 10002, 14999}) printf(" %.*g", digits, (double)v[i]);
    puts("");
}

template <class T> void print_hash(const char *label, const T *p, size_t n) {
    unsigned long long sum = 0;
    for (size_t i = 0; i < n; i++) sum = (sum ^ p[i] ^ sum >> 29) * 1099511628211ull;
    printf("%s: %016llx\n", label, sum);
}

int main() {
    curandDirectionVectors32_t *narrow;
    curandDirectionVectors64_t *wide;
    OK(curandGetDirectionVectors32(&narrow, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
    OK(curandGetDirectionVectors64(&wide, CURAND_DIRECTION_VECTORS_64_JOEKUO6));
    print_hash("32-bit vectors", *narrow, 20000 * 32);
    print_hash("64-bit vectors", *wide, 20000 * 64);
    printf("wrong set: %d\n", curandGetDirectionVectors32(&narrow, CURAND_DIRECTION_VECTORS_64_JOEKUO6));
    unsigned *words = zeros<unsigned>(N);
    auto *longs = zeros<unsigned long long>(N);
    float *floats = zeros<float>(N);
    double *doubles = zeros<double>(N);
    for (auto type : {CURAND_RNG_QUASI_DEFAULT, CURAND_RNG_QUASI_SOBOL64})
        for (unsigned long long offset : {0ull, 77ull, 5000000003ull}) {
            printf("== generator %d, offset %llu\n", type, offset);
            curandGenerator_t g;
            OK(curandCreateGenerator(&g, type));
            OK(curandSetQuasiRandomGeneratorDimensions(g, 3));
            OK(curandSetGeneratorOrdering(g, CURAND_ORDERING_QUASI_DEFAULT));
            OK(curandSetGeneratorOffset(g, offset));
            printf("words: %d, long words: %d\n", curandGenerate(g, words, N), curandGenerateLongLong(g, longs, N));
            print_hash("words", download(words, N).data(), N);
            print_hash("long words", download(longs, N).data(), N);
#define TRY(call, values, digits) OK(curandSetGeneratorOffset(g, offset)); OK(call); print_some(#call, values, digits);
            TRY(curandGenerateUniform(g, floats, N), floats, 9)
            OK(curandGenerateUniform(g, floats, N));
            print_some("  then", floats, 9);
            TRY(curandGenerateUniformDouble(g, doubles, N), doubles, 17)
            TRY(curandGenerateNormal(g, floats, N, 10, 1), floats, 4)
            TRY(curandGenerateNormalDouble(g, doubles, N, 10, 1), doubles, 10)
            TRY(curandGenerateLogNormal(g, floats, N, 1, 0.5), floats, 3)
            TRY(curandGenerateLogNormalDouble(g, doubles, N, 1, 0.5), doubles, 10)
            printf("uneven: %d\n", curandGenerateUniform(g, floats, 4));
            printf("a seed: %d\n", curandSetPseudoRandomGeneratorSeed(g, 1));
            printf("another order: %d\n", curandSetGeneratorOrdering(g, CURAND_ORDERING_PSEUDO_DEFAULT));
            for (unsigned dimensions : {0, 20001}) printf("%u dimensions: %d\n", dimensions, curandSetQuasiRandomGeneratorDimensions(g, dimensions));
            OK(curandSetQuasiRandomGeneratorDimensions(g, 5000));
            OK(curandGenerateUniform(g, floats, N));
            print_some("new dimensions", floats, 9);
            OK(curandDestroyGenerator(g));
        }
}
