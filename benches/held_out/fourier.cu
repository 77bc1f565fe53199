// Terms of a discrete Fourier transform, summed directly with accurate sines and cosines.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int SAMPLES = 24;

__host__ __device__ inline float magnitude(const float* signal, float frequency) {
  float real = 0, imaginary = 0;
  for (int k = 0; k < SAMPLES; k++)
    real += signal[k] * cosf(frequency * k), imaginary += signal[k] * sinf(frequency * k);
  return sqrtf(real * real + imaginary * imaginary);
}

__global__ void fourier(const float* signal, float* out, float step) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = magnitude(signal, step * i);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 12, 1 << 18);
  auto signal = random_floats(SAMPLES);
  float *dsignal = upload(signal), *out = zeros<float>(n), step = 4.0f / n;
  fourier<<<n / 256, 256>>>(dsignal, out, step);
  std::vector<float> want(n);
  for (int i = 0; i < n; i++) want[i] = magnitude(signal.data(), step * i);
  return check(out, want, 1e-3);
}
