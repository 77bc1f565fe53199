#pragma once

// Limits each value to 0..limit, and counts those that were too high.
__global__ void clamp(int* values, int n, int limit, int* too_high) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  if (values[i] < 0) {
    values[i] = 0;
  } else if (values[i] > limit) {
    values[i] = limit;
    atomicAdd(too_high, 1);
  }
}
