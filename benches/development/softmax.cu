// Softmax of each row of a matrix, a warp to a row: three passes, with reductions by shuffles.
#include "../../tests/programs/workloads/workload.cuh"

__global__ void softmax(const float* in, float* out, int width) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  in += row * width, out += row * width;
  float most = -1e30f, sum = 0;
  for (int i = lane; i < width; i += 32) most = fmaxf(most, in[i]);
  for (int step = 16; step; step /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, step));
  for (int i = lane; i < width; i += 32) sum += expf(in[i] - most);
  for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  for (int i = lane; i < width; i += 32) out[i] = expf(in[i] - most) / sum;
}

int main(int argc, char** argv) {
  int rows = by_size(argc, argv, 256, 8192), width = 512;
  auto in = random_floats(rows * width, -4, 4);
  float *din = upload(in), *out = zeros<float>(rows * width);
  softmax<<<rows / 4, 128>>>(din, out, width);
  for (int row = 0; row < rows; row++) {
    float sum = 0, *values = &in[row * width];
    for (int i = 0; i < width; i++) sum += values[i] = std::exp(values[i]);
    for (int i = 0; i < width; i++) values[i] /= sum;
  }
  return check(out, in, 1e-6);
}
