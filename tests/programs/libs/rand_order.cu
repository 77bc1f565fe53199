// nvcc: -lcurand
// Which draws become which of cuRAND's outputs, for each distribution, at offsets, far into a sequence, after calls of
// other kinds, and on the host. Normal values are rounded, since a GPU makes them with approximate instructions.
#include <curand.h>
#include "check.h"

const size_t N = 300000;

template <class T> void print_some(const char *label, const T *p, int digits) {
    auto v = download(p, N);
    printf("%s:", label);
    for (size_t i : {0, 1, 2, 3, 4, 5, 4096, 4097, 8192, 8193, 16384, 131072, 131073, 262144, 262147}) printf(" %.*g", digits, (double)v[i]);
    puts("");
}

int main() {
    unsigned *words = zeros<unsigned>(N);
    float *floats = zeros<float>(N);
    double *doubles = zeros<double>(N);
    for (auto type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10})
        for (unsigned long long offset : {0ull, 6ull, 5000000003ull}) {
            printf("== generator %d, offset %llu\n", type, offset);
            curandGenerator_t g;
            auto start = [&](curandStatus_t (*create)(curandGenerator_t *, curandRngType_t) = curandCreateGenerator) {
                OK(create(&g, type));
                OK(curandSetPseudoRandomGeneratorSeed(g, 42));
                OK(curandSetGeneratorOffset(g, offset));
            };
            auto finish = [&] {
                OK(curandGenerate(g, words, 4));
                print_words("  then", words, 4);
                OK(curandDestroyGenerator(g));
            };
#define TRY(call, values, digits) start(); OK(call); print_some(#call, values, digits); finish();
            TRY(curandGenerate(g, words, N), words, 10)
            TRY(curandGenerateUniform(g, floats, N), floats, 9)
            TRY(curandGenerateUniformDouble(g, doubles, N), doubles, 17)
            TRY(curandGenerateNormal(g, floats, N, 10, 1), floats, 4)
            TRY(curandGenerateNormalDouble(g, doubles, N, 10, 1), doubles, 10)
            TRY(curandGenerateLogNormal(g, floats, N, 1, 0.5), floats, 3)
            TRY(curandGenerateLogNormalDouble(g, doubles, N, 1, 0.5), doubles, 10)
            start();
            for (int round = 0; round < 2; round++) {
                OK(curandGenerateUniform(g, floats, 3));
                OK(curandGenerateNormalDouble(g, doubles, 2, 0, 1));
                OK(curandGenerateUniformDouble(g, doubles + 2, 3));
                OK(curandGenerateNormal(g, floats + 4, 2, 10, 1));
                auto f = download(floats, 6);
                auto d = download(doubles, 5);
                printf("mixed: %.9g %.10g %.17g %.4g\n", f[0], d[0], d[2], f[4]);
            }
            OK(curandSetGeneratorOffset(g, 9));
            finish();
            unsigned host[5];
            start(curandCreateGeneratorHost);
            OK(curandGenerate(g, host, 5));
            printf("on the host: %08x %08x\n", host[0], host[4]);
            OK(curandDestroyGenerator(g));
        }
}
