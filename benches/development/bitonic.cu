// Bitonic sort: tiles in shared memory, then merge steps through global memory.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int TILE = 1024;

__device__ void order(int& a, int& b, bool ascending) {
  int x = a, y = b;
  if ((x > y) == ascending) a = y, b = x;
}

__global__ void sort_tiles(int* keys, int first_size, int last_size) {
  __shared__ int tile[TILE];
  int t = threadIdx.x, base = blockIdx.x * TILE;
  tile[t] = keys[base + t], tile[t + TILE / 2] = keys[base + t + TILE / 2];
  for (int size = first_size; size <= last_size; size *= 2)
    for (int stride = min(size, TILE) / 2; stride > 0; stride /= 2) {
      __syncthreads();
      int at = 2 * t - (t & (stride - 1));
      order(tile[at], tile[at + stride], ((base + at) & size) == 0);
    }
  __syncthreads();
  keys[base + t] = tile[t], keys[base + t + TILE / 2] = tile[t + TILE / 2];
}

__global__ void merge_step(int* keys, int size, int stride) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, at = 2 * t - (t & (stride - 1));
  order(keys[at], keys[at + stride], (at & size) == 0);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 14, 1 << 20), run = 4 * TILE;
  auto keys = random_ints(n, 1 << 30);
  int* dkeys = upload(keys);
  sort_tiles<<<n / TILE, TILE / 2>>>(dkeys, 2, TILE);
  for (int size = 2 * TILE; size <= run; size *= 2) {
    for (int stride = size / 2; stride >= TILE; stride /= 2) merge_step<<<n / 512, 256>>>(dkeys, size, stride);
    sort_tiles<<<n / TILE, TILE / 2>>>(dkeys, size, size);
  }
  for (int at = 0; at < n; at += run) {
    std::sort(&keys[at], &keys[at] + run);
    if (at & run) std::reverse(&keys[at], &keys[at] + run);
  }
  return check(dkeys, keys);
}
