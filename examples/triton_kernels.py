"""Triton's vector add, softmax and matrix product, without PyTorch.

    warpsim run --gpu h100 --set device.capability=8.0 -- python examples/triton_kernels.py
"""

import ctypes
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray

driver = ctypes.CDLL("libcuda.so.1")


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")


class Tensor:
    """A copy of an array on the device, with the two members that Triton asks of an argument."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.host, self.dtype, self.address = array.copy(), array.dtype.name, ctypes.c_uint64()
        check(driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(array.nbytes)))
        check(driver.cuMemcpyHtoD_v2(self.address, self.host.ctypes, ctypes.c_size_t(array.nbytes)))

    def data_ptr(self) -> int:
        return self.address.value

    def numpy(self) -> NDArray[Any]:
        check(driver.cuMemcpyDtoH_v2(self.host.ctypes, self.address, ctypes.c_size_t(self.host.nbytes)))
        return self.host


def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


def softmax(x: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), inside)


def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, size: int, TILE: tl.constexpr) -> None:
    span = tl.arange(0, TILE)
    rows, columns = (tl.program_id(0) * TILE + span)[:, None], (tl.program_id(1) * TILE + span)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, TILE):
        total += tl.dot(tl.load(a + rows * size + k + span[None, :]), tl.load(b + (k + span[:, None]) * size + columns))
    tl.store(out + rows * size + columns, total)


def main() -> None:
    context = ctypes.c_void_p()
    check(driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(driver.cuCtxSetCurrent(context))
    x, y = np.random.default_rng(1).standard_normal((2, 30, 100), np.float32)
    out = Tensor(np.zeros_like(x))

    triton.jit(add)[(triton.cdiv(x.size, 1024),)](Tensor(x), Tensor(y), out, x.size, BLOCK=1024)
    np.testing.assert_array_equal(out.numpy(), x + y)
    print("add ok")

    triton.jit(softmax)[(30,)](Tensor(x), out, 100, BLOCK=128)
    np.testing.assert_allclose(out.numpy(), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    print("softmax ok")

    a, b = np.random.default_rng(2).standard_normal((2, 128, 128)).astype(np.float16)
    out = Tensor(np.zeros((128, 128), np.float32))
    triton.jit(matmul)[(4, 4)](Tensor(a), Tensor(b), out, 128, TILE=32)
    np.testing.assert_allclose(out.numpy(), a.astype(np.float32) @ b.astype(np.float32), atol=1e-3)
    print("matmul ok")


if __name__ == "__main__":
    main()
