// nvcc: -rdc=true -lcudadevrt -lineinfo
// What a recording cannot show of dynamic parallelism: memsets, which an H200 did not carry out, and the tools.
#include "expect.h"

struct Bytes {
    char text[17];
};

__global__ void fill(char *p) {
    cudaMemsetAsync(p, '.', 16);
    cudaMemset2DAsync(p + 1, 4, 'a', 2, 2);
    cudaMemset3DAsync(cudaPitchedPtr{p + 8, 2, 2, 2}, 'b', cudaExtent{1, 1, 2});
}

void memsets() {
    Bytes *p;
    OK(cudaMalloc(&p, sizeof *p));
    OK(cudaMemset(p, 0, sizeof *p));
    fill<<<1, 1>>>(p->text);
    EXPECT(!strcmp(fetch(p).text, ".aa..aa.b...b..."));
}

__global__ void descend(int *p, int depth) {
    *p = *p * 10 + depth;
    if (depth < 3) descend<<<1, 1>>>(p, depth + 1);
    if (depth == 1) append<<<1, 1, 0, cudaStreamTailLaunch>>>(p, 4);
}

void chain() {
    int *p = on_device(0);
    descend<<<1, 1>>>(p, 1);
    EXPECT(fetch(p) == 1234);
}

__global__ void replay(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }

void graph_launch() {
    replay<<<1, 1>>>(nullptr);
    EXPECT(cudaGetLastError() != cudaSuccess);
}

int main(int argc, char **argv) { return run_case(argc, argv, {CASE(memsets), CASE(chain), CASE(graph_launch)}); }
