// nvcc: -arch=sm_75
// Matrix product in half precision on the tensor cores: each warp makes a 32 x 32 tile.
#include <mma.h>

#include "../../tests/programs/workloads/workload.cuh"

using namespace nvcuda::wmma;

__global__ void gemm_tensor(const half* a, const half* b, float* c, int n) {
  int row = blockIdx.y * 64 + threadIdx.x / 64 * 32, col = blockIdx.x * 64 + threadIdx.x / 32 % 2 * 32;
  fragment<accumulator, 16, 16, 16, float> sums[4];
  for (auto& sum : sums) fill_fragment(sum, 0);
  for (int k = 0; k < n; k += 16) {
    fragment<matrix_a, 16, 16, 16, half, row_major> left[2];
    fragment<matrix_b, 16, 16, 16, half, col_major> right[2];
    for (int i = 0; i < 2; i++) {
      load_matrix_sync(left[i], a + (row + 16 * i) * n + k, n);
      load_matrix_sync(right[i], b + (col + 16 * i) * n + k, n);
    }
    for (int i = 0; i < 4; i++) mma_sync(sums[i], left[i / 2], right[i % 2], sums[i]);
  }
  for (int i = 0; i < 4; i++)
    store_matrix_sync(c + (row + i / 2 * 16) * n + col + i % 2 * 16, sums[i], n, mem_row_major);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 128, 704);
  auto a = random_ints(n * n, 4), b = random_ints(n * n, 4);
  half *da = upload(std::vector<half>(a.begin(), a.end())), *db = upload(std::vector<half>(b.begin(), b.end()));
  float* dc = zeros<float>(n * n);
  gemm_tensor<<<dim3(n / 64, n / 64), 128>>>(da, db, dc, n);
  std::vector<float> want(n * n);
  for (int i = 0; i < n * n; i++) {
    int sum = 0;
    for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[i % n * n + k];
    want[i] = sum;
  }
  return check(dc, want);
}
