// Sums of rows gathered from a table that is larger than L2, sixteen bytes to a lane.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int QUADS = 16, PICKS = 12;

__global__ void embedding(const float4* table, const int* picks, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, bag = i / QUADS;
  float sum = 0;
  for (int k = 0; k < PICKS; k++) {
    float4 part = table[picks[bag * PICKS + k] * QUADS + i % QUADS];
    sum += part.x + part.y + part.z + part.w;
  }
  out[i] = sum;
}

int main(int argc, char** argv) {
  int rows = by_size(argc, argv, 1 << 13, 1 << 19), bags = rows / 16, n = bags * QUADS;
  auto table = random_floats(rows * QUADS * 4);
  auto picks = random_ints(bags * PICKS, rows);
  float *dtable = upload(table), *out = zeros<float>(n);
  embedding<<<n / 256, 256>>>((float4*)dtable, upload(picks), out);
  std::vector<float> want(n);
  for (int i = 0; i < n; i++)
    for (int k = 0; k < PICKS * 4; k++)
      want[i] += table[(picks[i / QUADS * PICKS + k / 4] * QUADS + i % QUADS) * 4 + k % 4];
  return check(out, want, 1e-4);
}
