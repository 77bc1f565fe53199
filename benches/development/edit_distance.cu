// Edit distances by dynamic programming: a block sweeps the diagonals of one pair of strings.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int LENGTH = 96;

__global__ void edit_distance(const int* letters, int* distances) {
  __shared__ int diagonals[3][LENGTH + 1], b[LENGTH];
  int i = threadIdx.x + 1, own = letters[blockIdx.x * 2 * LENGTH + threadIdx.x];
  b[threadIdx.x] = letters[(blockIdx.x * 2 + 1) * LENGTH + threadIdx.x];
  for (int d = 2; d <= 2 * LENGTH; d++) {
    __syncthreads();
    int j = d - i, *last = diagonals[(d - 1) % 3], *before = diagonals[(d - 2) % 3];
    if (j < 1 || j > LENGTH) continue;
    int up = i == 1 ? j : last[i - 1], left = j == 1 ? i : last[i], both = i == 1 || j == 1 ? d - 2 : before[i - 1];
    diagonals[d % 3][i] = min(min(up, left) + 1, both + (own != b[j - 1]));
  }
  if (i == LENGTH) distances[blockIdx.x] = diagonals[2 * LENGTH % 3][i];
}

int main(int argc, char** argv) {
  int n = by_size(argc, argv, 30, 1024);
  auto letters = random_ints(n * 2 * LENGTH, 4);
  int *dletters = upload(letters), *distances = zeros<int>(n);
  edit_distance<<<n, LENGTH>>>(dletters, distances);
  std::vector<int> want;
  for (int pair = 0; pair < n; pair++) {
    int table[LENGTH + 1][LENGTH + 1], *a = &letters[pair * 2 * LENGTH], *b = a + LENGTH;
    for (int i = 0; i <= LENGTH; i++)
      for (int j = 0; j <= LENGTH; j++)
        table[i][j] =
            !i || !j
                ? i + j
                : std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
    want.push_back(table[LENGTH][LENGTH]);
  }
  return check(distances, want);
}
