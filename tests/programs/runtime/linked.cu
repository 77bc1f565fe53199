// nvcc: -rdc=true parts/other.cu
// Separately compiled device code.
#include "expect.h"

extern __device__ int offset;
__device__ int shifted(int value);
__global__ void use(int *p) { *p = shifted(*p) + offset; }

int main() {
    int *p = on_device(4), seven = 7;
    OK(cudaMemcpyToSymbol(offset, &seven, sizeof seven));
    use<<<1, 1>>>(p);
    EXPECT(fetch(p) == 54);
    puts("ok");
}
