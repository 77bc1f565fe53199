// One pass of a radix sort: each block counts its digits, then moves its keys to their places.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int DIGITS = 16, EACH = 8, THREADS = 128;

__global__ void count_digits(const int* keys, int* counts) {
  __shared__ int own[DIGITS][THREADS];
  int t = threadIdx.x, thread = blockIdx.x * THREADS + t, threads = gridDim.x * THREADS;
  for (int d = 0; d < DIGITS; d++) own[d][t] = 0;
  for (int k = 0; k < EACH; k++) own[keys[k * threads + thread] % DIGITS][t]++;
  for (int d = 0; d < DIGITS; d++) counts[d * threads + thread] = own[d][t];
}

__global__ void move_keys(const int* keys, const int* starts, int* out) {
  __shared__ int own[DIGITS][THREADS];
  int t = threadIdx.x, thread = blockIdx.x * THREADS + t, threads = gridDim.x * THREADS;
  for (int d = 0; d < DIGITS; d++) own[d][t] = starts[d * threads + thread];
  for (int k = 0; k < EACH; k++) {
    int key = keys[k * threads + thread];
    out[own[key % DIGITS][t]++] = key;
  }
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 1 << 15, 1 << 21), threads = n / EACH;
  auto keys = random_ints(n, 1 << 20);
  int *dkeys = upload(keys), *counts = zeros<int>(DIGITS * threads), *out = zeros<int>(n);
  count_digits<<<threads / THREADS, THREADS>>>(dkeys, counts);
  std::vector<int> starts(DIGITS * threads), want(n);
  must(cudaMemcpy(starts.data(), counts, starts.size() * sizeof(int), cudaMemcpyDeviceToHost));
  int sum = 0;
  for (int& start : starts) sum += start, start = sum - start;
  move_keys<<<threads / THREADS, THREADS>>>(dkeys, upload(starts), out);
  for (int i = 0; i < n; i++) want[starts[keys[i] % DIGITS * threads + i % threads]++] = keys[i];
  return check(out, want);
}
