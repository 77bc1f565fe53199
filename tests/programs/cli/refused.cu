// nvcc: -arch=sm_90 -cudart shared
// Holds a kernel that warpsim runs, one that it refuses, and a call that it refuses.
__global__ void plain(int* out) { *out = 1; }
__global__ void clustered() { asm volatile("barrier.cluster.arrive;"); }

int main(int argc, char**) { return argc > 1 ? cudaGraphicsUnregisterResource(nullptr) : 0; }
