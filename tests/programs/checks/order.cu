// Prints the order in which warps took tickets, which no program may rely on.
#include <cstdio>

__managed__ int next, order[32];

__global__ void take_tickets() {
    if (threadIdx.x % 32 == 0) order[atomicAdd(&next, 1)] = blockIdx.x * 4 + threadIdx.x / 32;
}

int main() {
    take_tickets<<<8, 128>>>();
    cudaDeviceSynchronize();
    for (int warp : order) printf("%d\n", warp);
}
