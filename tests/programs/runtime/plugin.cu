// nvcc: -shared -Xcompiler -fPIC
// A library with its own static runtime, as Python and Lua modules are.
#include "expect.h"

__device__ int base = 4;

extern "C" int with_digit(int digit) {
    int *p;
    OK(cudaGetSymbolAddress((void **)&p, base));
    append<<<1, 1>>>(p, digit);
    return fetch(p);
}
