"""Spotter's kernels on NumPy arrays, through the library that kernels.cc builds."""

import ctypes
import json
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIBRARY = Path(__file__).parents[2] / "build/tests/bench/libbench_kernels.so"
CACHE_LINE = 64


def aligned_like(array: NDArray[Any]) -> NDArray[Any]:
    """A row-major copy that starts on a cache line, as every runtime's own tensors do."""
    memory = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Kernels:
    def __init__(self, max_isa: str) -> None:
        self.max_isa = max_isa
        self.library = ctypes.CDLL(str(LIBRARY))
        self.library.CreateKernel.restype = ctypes.c_void_p
        self.library.RunKernel.restype = ctypes.c_bool
        self.library.MultiplyAtCeiling.restype = ctypes.c_int64

    def multiply_at_ceiling(self, in_bytes: bool) -> int:
        return int(self.library.MultiplyAtCeiling(self.max_isa.encode(), in_bytes))


class Kernel:
    """One planned operator with its buffers, all NHWC. `like` shapes the output."""

    def __init__(
        self,
        kernels: Kernels,
        op: str,
        source: NDArray[Any],
        like: NDArray[Any],
        weights: NDArray[Any] | None = None,
        **settings: object,
    ) -> None:
        self.library = kernels.library
        self.source = aligned_like(source)
        self.output = aligned_like(np.zeros_like(like))
        packed = aligned_like(np.zeros(1) if weights is None else weights)
        job = settings | {
            "op": op,
            "max_isa": kernels.max_isa,
            "bytes": source.dtype == np.uint8,
            "input": source.shape,
            "output": like.shape,
            "weights": packed.shape,
        }
        handle = self.library.CreateKernel(json.dumps(job).encode(), packed.ctypes)
        if not handle:
            raise ValueError(f"Spotter refuses {job}")
        addresses = handle, self.source.ctypes.data, self.output.ctypes.data
        self.arguments = [ctypes.c_void_p(address) for address in addresses]
        weakref.finalize(self, self.library.DestroyKernel, self.arguments[0])

    def __call__(self) -> None:
        if not self.library.RunKernel(*self.arguments):
            raise RuntimeError("the kernel failed")

    def expect(self, expected: NDArray[Any], tolerance: float) -> None:
        """A time counts only for the peer's own result."""
        self()
        np.testing.assert_allclose(self.output.astype(np.float32), expected, rtol=0, atol=tolerance)
