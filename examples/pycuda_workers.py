"""PyCUDA in two worker processes, each on a device of its own.

    warpsim run --devices 2 -- python examples/pycuda_workers.py
"""

import multiprocessing

import numpy as np
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

KERNEL = """
__global__ void scale(float *values, float factor) {
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}
"""


def work(device: int) -> str:
    cuda.init()
    context = cuda.Device(device).make_context()
    try:
        values = gpuarray.to_gpu(np.arange(1024, dtype=np.float32))
        scale = SourceModule(KERNEL).get_function("scale")
        scale(values, np.float32(device + 2), block=(256, 1, 1), grid=(4, 1))
        return f"device {device}: sum {gpuarray.sum(values).get():.0f}"
    finally:
        context.pop()


if __name__ == "__main__":
    # The parent has made no CUDA call, so any start method works.
    with multiprocessing.Pool(2) as pool:
        print("\n".join(pool.map(work, range(2))))
