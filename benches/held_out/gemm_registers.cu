// Matrix product with a 4 x 4 tile of sums in each thread's registers.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int TILE = 64, DEPTH = 8;

__global__ void gemm_registers(const float* a, const float* b, float* c, int n, int depth) {
  __shared__ float left[DEPTH][TILE], right[DEPTH][TILE];
  int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
  float sums[4][4] = {};
  for (int base = 0; base < depth; base += DEPTH) {
    for (int i = t; i < DEPTH * TILE; i += 256) {
      left[i / TILE][i % TILE] = a[(base + i / TILE) * n + blockIdx.y * TILE + i % TILE];
      right[i / TILE][i % TILE] = b[(base + i / TILE) * n + blockIdx.x * TILE + i % TILE];
    }
    __syncthreads();
    for (int k = 0; k < DEPTH; k++)
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += left[k][y + i / 4] * right[k][x + i % 4];
    __syncthreads();
  }
  for (int i = 0; i < 16; i++)
    c[(blockIdx.y * TILE + y + i / 4) * n + blockIdx.x * TILE + x + i % 4] = sums[i / 4][i % 4];
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 256, 1280), depth = by_size(argc, argv, 32, 192);
  auto a = random_floats(depth * n), b = random_floats(depth * n);
  float *da = upload(a), *db = upload(b), *dc = zeros<float>(n * n);
  gemm_registers<<<dim3(n / TILE, n / TILE), 256>>>(da, db, dc, n, depth);
  std::vector<float> want(n * n);
  for (int i = 0; i < n; i++)
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < n; j++) want[i * n + j] += a[k * n + i] * b[k * n + j];
  return check(dc, want, 1e-4);
}
