// The knapsack problem by dynamic programming: a launch for each item, a thread for each capacity.
#include "../../tests/programs/workloads/workload.cuh"

__global__ void add_item(const int* before, int* after, int weight, int worth) {
  int capacity = blockIdx.x * blockDim.x + threadIdx.x, best = before[capacity];
  if (capacity >= weight) best = max(best, before[capacity - weight] + worth);
  after[capacity] = best;
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 15, 1 << 20);
  int *before = zeros<int>(n), *after = zeros<int>(n);
  std::vector<int> best(n);
  for (int item = 0; item < 4; item++, std::swap(before, after)) {
    int weight = 1 + next_random() % (n / 2), worth = next_random() % 1000;
    add_item<<<n / 512, 512>>>(before, after, weight, worth);
    for (int c = n - 1; c >= weight; c--) best[c] = std::max(best[c], best[c - weight] + worth);
  }
  return check(before, best);
}
