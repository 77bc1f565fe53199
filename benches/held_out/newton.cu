// Lambert's W function by Newton's method in double precision: exponentials, and loops of uneven length.
#include "../../tests/programs/workloads/workload.cuh"

__host__ __device__ inline double lambert(double x) {
  double w = log(1 + x), change;
  do {
    double grown = exp(w);
    w -= change = (w * grown - x) / (grown * (w + 1));
  } while (fabs(change) > 1e-12);
  return w;
}

__global__ void newton(double* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = lambert(values[i]);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 12, 1 << 19);
  auto seeds = random_floats(n, 0, 50);
  std::vector<double> values(seeds.begin(), seeds.end());
  double* dvalues = upload(values);
  newton<<<n / 256, 256>>>(dvalues);
  for (double& value : values) value = lambert(value);
  return check(dvalues, values, 1e-9);
}
