// Black-Scholes option prices: logarithms, exponentials, roots and divisions in single precision.
#include "../../tests/programs/workloads/workload.cuh"

__host__ __device__ inline float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) *
               (k * (0.31938153f + k * (-0.35656378f + k * (1.78147794f + k * (-1.82125598f + k * 1.33027443f)))));
  return d > 0 ? 1 - tail : tail;
}

__host__ __device__ inline float call(float price, float strike, float years) {
  float spread = 0.3f * sqrtf(years), d = (logf(price / strike) + 0.065f * years) / spread;
  return price * normal(d) - strike * expf(-0.02f * years) * normal(d - spread);
}

__global__ void options(const float* price, const float* strike, const float* years, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = call(price[i], strike[i], years[i]);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 16, 1 << 21);
  auto price = random_floats(n, 5, 30), strike = random_floats(n, 1, 100), years = random_floats(n, 0.25f, 10);
  float *dprice = upload(price), *dstrike = upload(strike), *dyears = upload(years), *out = zeros<float>(n);
  options<<<n / 128, 128>>>(dprice, dstrike, dyears, out);
  std::vector<float> want(n);
  for (int i = 0; i < n; i++) want[i] = call(price[i], strike[i], years[i]);
  return check(out, want, 1e-4);
}
