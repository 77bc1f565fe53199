// Binary searches in a sorted table: chains of scattered loads.
#include "../../tests/programs/workloads/workload.cuh"

__global__ void search(const int* table, int size, const int* keys, int* places) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, key = keys[i], low = 0, high = size;
  while (low < high) {
    int middle = (low + high) / 2;
    if (table[middle] < key) low = middle + 1;
    else high = middle;
  }
  places[i] = low;
}

int main(int argc, char** argv) {
  int size = by_size(argc, argv, 1 << 16, 1 << 21), n = size / 4;
  auto table = random_ints(size, 16);
  for (int i = 1; i < size; i++) table[i] += table[i - 1];
  auto keys = random_ints(n, table.back());
  int *dtable = upload(table), *dkeys = upload(keys), *places = zeros<int>(n);
  search<<<n / 256, 256>>>(dtable, size, dkeys, places);
  for (int& key : keys) key = std::lower_bound(table.begin(), table.end(), key) - table.begin();
  return check(places, keys);
}
