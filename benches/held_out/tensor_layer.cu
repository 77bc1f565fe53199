// nvcc: -arch=sm_75
// A layer of a neural network on the tensor cores, with its weights in shared memory.
#include <mma.h>

#include "../../tests/programs/workloads/workload.cuh"

using namespace nvcuda::wmma;
constexpr int SIDE = 64, PADDED = SIDE + 8;

__global__ void tensor_layer(const half* in, const half* weights, float* out) {
  __shared__ __align__(32) half tile[SIDE * PADDED];
  for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) tile[i / SIDE * PADDED + i % SIDE] = weights[i];
  __syncthreads();
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> inputs[SIDE / 16];
  for (int k = 0; k < SIDE / 16; k++) load_matrix_sync(inputs[k], in + row * SIDE + 16 * k, SIDE);
  for (int col = 0; col < SIDE; col += 16) {
    fragment<accumulator, 16, 16, 16, float> sum;
    fragment<matrix_b, 16, 16, 16, half, col_major> part;
    fill_fragment(sum, 0);
    for (int k = 0; k < SIDE / 16; k++) {
      load_matrix_sync(part, tile + col * PADDED + 16 * k, PADDED);
      mma_sync(sum, inputs[k], part, sum);
    }
    store_matrix_sync(out + row * SIDE + col, sum, SIDE, mem_row_major);
  }
}

int main(int argc, char** argv) {
  int rows = by_size(argc, argv, 1 << 9, 1 << 15);
  auto in = random_ints(rows * SIDE, 4), weights = random_ints(SIDE * SIDE, 4);
  half* din = upload(std::vector<half>(in.begin(), in.end()));
  half* dweights = upload(std::vector<half>(weights.begin(), weights.end()));
  float* out = zeros<float>(rows * SIDE);
  tensor_layer<<<rows / 128, 256>>>(din, dweights, out);
  std::vector<float> want(rows * SIDE);
  for (int i = 0; i < rows * SIDE; i++)
    for (int k = 0; k < SIDE; k++) want[i] += in[i / SIDE * SIDE + k] * weights[i % SIDE * SIDE + k];
  return check(out, want);
}
