"""Loads a CUDA library, unloads it, and loads it again. Then opens NVIDIA's runtime by its path."""

import _ctypes
import ctypes
import sys

for digit in 2, 3:
    plugin = ctypes.CDLL(sys.argv[1])
    print(plugin.with_digit(digit))
    _ctypes.dlclose(plugin._handle)

count = ctypes.c_int()
print(ctypes.CDLL(sys.argv[2]).cudaGetDeviceCount(ctypes.byref(count)), count.value)
