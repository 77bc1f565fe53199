// Prefix sums in three passes, with shuffles inside each warp.
#include "../../tests/programs/workloads/workload.cuh"

__device__ int scan_warp(int value) {
  for (int step = 1; step < 32; step *= 2) {
    int below = __shfl_up_sync(~0u, value, step);
    if (threadIdx.x % 32 >= step) value += below;
  }
  return value;
}

__global__ void scan_blocks(int* data, int* totals) {
  __shared__ int warps[32];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, value = scan_warp(data[i]);
  if (t % 32 == 31) warps[t / 32] = value;
  __syncthreads();
  if (t < 32) warps[t] = scan_warp(t < blockDim.x / 32 ? warps[t] : 0);
  __syncthreads();
  data[i] = value += t < 32 ? 0 : warps[t / 32 - 1];
  if (t == blockDim.x - 1) totals[blockIdx.x] = value;
}

__global__ void add_totals(int* data, const int* totals) {
  data[(blockIdx.x + 1) * blockDim.x + threadIdx.x] += totals[blockIdx.x];
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 16, 1 << 20);
  auto data = random_ints(n, 100);
  int *ddata = upload(data), *totals = zeros<int>(n / 1024 + 1);
  scan_blocks<<<n / 1024, 1024>>>(ddata, totals);
  scan_blocks<<<1, n / 1024>>>(totals, totals + n / 1024);
  add_totals<<<n / 1024 - 1, 1024>>>(ddata, totals);
  for (int i = 1; i < n; i++) data[i] += data[i - 1];
  return check(ddata, data);
}
