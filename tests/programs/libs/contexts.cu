// nvcc: -lcublas
// cuBLAS on two devices, inside a captured graph, and through the legacy interface after a reset. It needs two GPUs.
#include <cublas_v2.h>
#include "check.h"

extern "C" float legacy_sum(int n, const float *x, int increment) asm("cublasSasum");

int main() {
    for (int device : {1, 0}) {
        OK(cudaSetDevice(device));
        float *x = upload<float>({3, -4}), *norm = zeros<float>(1);
        cublasHandle_t handle;
        cudaStream_t stream;
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        OK(cublasCreate(&handle));
        OK(cudaStreamCreate(&stream));
        OK(cublasSetStream(handle, stream));
        OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cublasSnrm2(handle, 2, x, 1, norm));
        OK(cublasSscal(handle, 2, norm, x, 1));
        OK(cudaStreamEndCapture(stream, &graph));
        OK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
        for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(runnable, stream));
        printf("%g", legacy_sum(2, x, 1));
        OK(cublasDestroy(handle));
        OK(cudaDeviceReset());
        printf(" %g\n", legacy_sum(2, upload<float>({1, -2}), 1));
    }
}
