"""A Numba kernel with shared memory and atomics.

    warpsim run -- python examples/numba_histogram.py
"""

from typing import Any

import numpy as np
from numba import cuda, int32

BINS = 64


def count(values: Any, totals: Any) -> None:
    local = cuda.shared.array(BINS, int32)
    local[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(local, values[index], 1)
    cuda.syncthreads()
    cuda.atomic.add(totals, cuda.threadIdx.x, local[cuda.threadIdx.x])


if __name__ == "__main__":
    # Line information makes the compiler keep the PTX beside the machine code.
    kernel = cuda.jit(count, lineinfo=True)
    values = np.random.default_rng(1).integers(BINS, size=100_000, dtype=np.int32)
    totals = cuda.to_device(np.zeros(BINS, np.int32))
    kernel[128, BINS](cuda.to_device(values), totals)
    np.testing.assert_array_equal(totals.copy_to_host(), np.bincount(values, minlength=BINS))
    print("histogram ok")
