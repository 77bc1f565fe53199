__host__ __device__ __forceinline__ int clamped(int v, int *low) {
  if (v < 10)
    *low = v;  // THREADS: 40
  return v;
}
