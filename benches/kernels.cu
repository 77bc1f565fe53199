// The kernels of speed.rs, which reads their PTX so that it needs no compiler: nvcc -ptx kernels.cu
// Each thread has 16 words in each buffer, and each word of `in` is an index into them.
#define KERNEL(name) extern "C" __global__ void name(unsigned* out, const unsigned* in)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(dense) {
  float a = in[ID], b = 1;
#pragma unroll 8
  for (int i = 0; i < 128; i++) a = a * 0.5f + b, b = b * 0.25f + a;
  out[ID] = a + b;
}

KERNEL(stream) {
  unsigned threads = gridDim.x * blockDim.x;
#pragma unroll 1
  for (unsigned i = ID; i < 16 * threads; i += threads) out[i] = in[i] + 1;
}

KERNEL(gather) {
  unsigned at = ID;
  for (int i = 0; i < 4; i++) at = in[at];
  out[ID] = at;
}

KERNEL(divergent) {
  unsigned steps = 0;
  for (unsigned n = in[ID] % 64 + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  out[ID] = steps;
}

KERNEL(barriers) {
  __shared__ unsigned sums[256];
  sums[threadIdx.x] = in[ID];
  for (unsigned half = blockDim.x / 2; __syncthreads(), half > 0; half /= 2)
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  out[ID] = sums[0];
}
