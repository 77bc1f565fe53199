// A summed-area table: a scan of each row in shared memory, then a running sum down each column.
#include "../../tests/programs/workloads/workload.cuh"

constexpr int WIDTH = 512;

__global__ void scan_rows(int* image) {
  __shared__ int row[2][WIDTH];
  int t = threadIdx.x, from = 0;
  row[0][t] = image[blockIdx.x * WIDTH + t];
  for (int step = 1; step < WIDTH; step *= 2, from ^= 1) {
    __syncthreads();
    row[from ^ 1][t] = row[from][t] + (t >= step ? row[from][t - step] : 0);
  }
  image[blockIdx.x * WIDTH + t] = row[from][t];
}

__global__ void scan_columns(const int* in, int* out, int height) {
  int at = blockIdx.y * height * WIDTH + blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int y = 0; y < height; y++, at += WIDTH) out[at] = sum += in[at];
}

int main(int argc, char** argv) {
  int images = by_size(argc, argv, 1, 32), height = 96, n = images * height * WIDTH;
  auto pixels = random_ints(n, 256);
  int *in = upload(pixels), *out = zeros<int>(n);
  scan_rows<<<images * height, WIDTH>>>(in);
  scan_columns<<<dim3(WIDTH / 128, images), 128>>>(in, out, height);
  for (int i = 0; i < n; i++) pixels[i] += i % WIDTH ? pixels[i - 1] : 0;
  for (int i = 0; i < n; i++) pixels[i] += i / WIDTH % height ? pixels[i - WIDTH] : 0;
  return check(out, pixels);
}
