// A matrix times a vector, then its transpose times the result, a thread to an element: few warps, long loops.
#include "../../tests/programs/workloads/workload.cuh"

__global__ void by_rows(const float* a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
  y[i] = sum;
}

__global__ void by_columns(const float* a, const float* x, float* y, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < n; i++) y[j] += a[i * n + j] * x[i];
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 256, 2048);
  auto a = random_floats(n * n), x = random_floats(n);
  float *da = upload(a), *dx = upload(x), *dy = zeros<float>(n), *dz = zeros<float>(n);
  by_rows<<<n / 128, 128>>>(da, dx, dy, n);
  by_columns<<<n / 128, 128>>>(da, dy, dz, n);
  std::vector<float> y(n), z(n);
  for (int i = 0; i < n * n; i++) y[i / n] += a[i] * x[i % n];
  for (int i = 0; i < n * n; i++) z[i % n] += a[i] * y[i / n];
  return check(dz, z, 1e-2);
}
