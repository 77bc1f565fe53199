// A hash set with open addressing: insertion by compare-and-swap, then look-ups.
#include "../../tests/programs/workloads/workload.cuh"

__device__ unsigned home(int key, unsigned mask) { return key * 2654435761u >> 8 & mask; }

__global__ void insert(int* table, unsigned mask, const int* keys) {
  int key = keys[blockIdx.x * blockDim.x + threadIdx.x] + 1, found;
  for (unsigned at = home(key, mask); (found = atomicCAS(&table[at], 0, key)) && found != key;) at = at + 1 & mask;
}

__global__ void look_up(const int* table, unsigned mask, int* keys) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, key = keys[i] + 1;
  unsigned at = home(key, mask);
  while (table[at] && table[at] != key) at = at + 1 & mask;
  keys[i] = table[at] != 0;
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 13, 1 << 19);
  auto keys = random_ints(n, 4 * n), queries = random_ints(n, 4 * n);
  int *table = zeros<int>(2 * n), *dkeys = upload(keys), *dqueries = upload(queries);
  insert<<<n / 256, 256>>>(table, 2 * n - 1, dkeys);
  look_up<<<n / 256, 256>>>(table, 2 * n - 1, dqueries);
  std::vector<char> present(4 * n);
  for (int key : keys) present[key] = 1;
  for (int& query : queries) query = present[query];
  return check(dqueries, queries);
}
