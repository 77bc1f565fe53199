// Does what its arguments say, in order, and prints the result of each step that can fail.
#include <unistd.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

__device__ volatile int cell;
__global__ void first() { cell = 1; }
__global__ void second() { cell = 2; }
__global__ void endless() {
  for (int i = 0; i != -1; i += 2) cell = i;
}

int main(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (char** word = argv + 1; *word; word++) {
    std::string step = *word;
    void* block;
    if (step == "first") first<<<2, 48>>>(), cudaDeviceSynchronize();
    if (step == "second") second<<<1, 32>>>(), cudaDeviceSynchronize();
    if (step == "endless") endless<<<1, 32>>>(), puts(cudaDeviceSynchronize() ? "ended" : "returned");
    if (step == "device") cudaSetDevice(atoi(*++word));
    if (step == "mebibytes") puts(cudaGetErrorName(cudaMalloc(&block, size_t(atoi(*++word)) << 20)));
    if (step == "shell") system(*++word);
    if (step == "kill") raise(SIGKILL);
    if (step == "_exit") _exit(0);
  }
}
