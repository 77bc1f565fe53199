// One step of k-means: each point finds its nearest centre, and counts itself with a global atomic.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int FEATURES = 8, CENTRES = 32;

__host__ __device__ inline int nearest(const int* points, const int* centres, int i, int n) {
  int best = 0, least = 1 << 30;
  for (int c = 0; c < CENTRES; c++) {
    int distance = 0;
    for (int f = 0; f < FEATURES; f++) {
      int apart = points[f * n + i] - centres[c * FEATURES + f];
      distance += apart * apart;
    }
    if (distance < least) least = distance, best = c;
  }
  return best;
}

__global__ void assign(const int* points, const int* centres, int* counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&counts[blockIdx.x % 64 * CENTRES + nearest(points, centres, i, n)], 1);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 13, 1 << 18);
  auto points = random_ints(n * FEATURES, 256), centres = random_ints(CENTRES * FEATURES, 256);
  int *dpoints = upload(points), *dcentres = upload(centres), *counts = zeros<int>(64 * CENTRES);
  assign<<<n / 256, 256>>>(dpoints, dcentres, counts, n);
  std::vector<int> want(64 * CENTRES);
  for (int i = 0; i < n; i++) want[i / 256 % 64 * CENTRES + nearest(points.data(), centres.data(), i, n)]++;
  return check(counts, want);
}
