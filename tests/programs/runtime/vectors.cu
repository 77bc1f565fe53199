// A vector is loaded and stored in one piece, even while blocks run on several host threads.
#include "expect.h"

// Even blocks store equal elements, and odd ones look for unequal ones.
__global__ void watch(uint4 *wide, uint2 *narrow, int *torn) {
    for (unsigned i = 0, a, b, c, d, e, f; i < 100000; i++) {
        if (blockIdx.x % 2 == 0) {
            asm volatile("st.cg.v4.u32 [%0], {%1, %1, %1, %1};" ::"l"(wide), "r"(i));
            asm volatile("st.cg.v2.u32 [%0], {%1, %1};" ::"l"(narrow), "r"(i));
        } else {
            asm volatile("ld.cg.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(wide));
            asm volatile("ld.cg.v2.u32 {%0, %1}, [%2];" : "=r"(e), "=r"(f) : "l"(narrow));
            if (a != b || b != c || c != d || e != f) atomicAdd(torn, 1);
        }
    }
}

int main() {
    uint4 *words;
    int *torn = on_device(0);
    OK(cudaMalloc(&words, 2 * sizeof *words));
    OK(cudaMemset(words, 0, 2 * sizeof *words));
    watch<<<16, 32>>>(words, (uint2 *)(words + 1), torn);
    printf("%d torn\n", fetch(torn));
}
