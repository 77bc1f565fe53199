// nvcc: -lnvrtc -lcuda
// Machine code from NVRTC, which holds no PTX unless someone asks for line information.
#include <cuda.h>
#include <nvrtc.h>
#include "expect.h"

int main() {
    nvrtcProgram program;
    const char *option = "--gpu-architecture=sm_75";
    size_t size;
    OK(nvrtcCreateProgram(&program, "extern \"C\" __global__ void twice(int *p) { *p *= 2; }", "twice.cu", 0, 0, 0));
    OK(nvrtcCompileProgram(program, 1, &option));
    OK(nvrtcGetCUBINSize(program, &size));
    std::vector<char> cubin(size);
    OK(nvrtcGetCUBIN(program, cubin.data()));

    int *p = on_device(21);
    void *arguments = &p;
    CUmodule module;
    CUfunction twice;
    OK(cuModuleLoadData(&module, cubin.data()));
    OK(cuModuleGetFunction(&twice, module, "twice"));
    OK(cuLaunchKernel(twice, 1, 1, 1, 1, 1, 1, 0, 0, &arguments, 0));
    printf("%d\n", fetch(p));
}
