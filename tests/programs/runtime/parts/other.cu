// The other half of linked.cu.
__device__ int offset = 1;
__device__ int shifted(int value) { return 10 * value + offset; }
