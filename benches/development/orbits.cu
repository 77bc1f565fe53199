// Steps of planetary orbits in double precision, with a root and a division each.
#include "../../tests/programs/workloads/workload.cuh"

__host__ __device__ inline double orbit(double radius) {
  double x = radius, y = 0, vx = 0, vy = 1;
  for (int step = 0; step < 40; step++) {
    double squared = x * x + y * y, pull = 0.01 / (squared * sqrt(squared));
    vx -= x * pull, vy -= y * pull;
    x += 0.01 * vx, y += 0.01 * vy;
  }
  return x + y;
}

__global__ void orbits(double* radii) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  radii[i] = orbit(radii[i]);
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 12, 1 << 18);
  auto seeds = random_floats(n, 1, 2);
  std::vector<double> radii(seeds.begin(), seeds.end());
  double* dradii = upload(radii);
  orbits<<<n / 128, 128>>>(dradii);
  for (double& radius : radii) radius = orbit(radius);
  return check(dradii, radii, 1e-9);
}
