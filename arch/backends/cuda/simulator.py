"""A stand-in for a GPU under NUMBA_ENABLE_CUDASIM=1. It checks logic; its speed says nothing about a GPU's."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernelapi
from numpy.lib.stride_tricks import as_strided

from seqlab.arch.backends import Array
from seqlab.arch.backends.cuda.device import Chip, sgemm_arguments
from seqlab.arch.backends.cuda.kernel import Float, Floats, Ints, Kernel
from seqlab.arch.backends.peak import traced_peak


def _inside(operand: Any) -> Any:
    if isinstance(operand, np.ndarray):
        raise TypeError("a host array cannot meet a device array; upload it")
    return operand.values if isinstance(operand, DeviceArray) else operand


def _passed_on(name: str) -> Callable[..., Any]:
    def method(self: "DeviceArray", *operands: Any, **options: Any) -> Any:
        result = getattr(self.values, name)(*map(_inside, operands), **options)
        return DeviceArray(np.asarray(result)) if isinstance(result, np.ndarray | np.generic) else result

    return method


class DeviceArray:
    """The part of CuPy's array that seqlab may use. Like CuPy's, it never mixes with host arrays by itself."""

    __array_ufunc__ = None

    def __init__(self, values: Array) -> None:
        self.values = values
        self.shape = values.shape
        self.strides = values.strides
        self.size = values.size
        self.ndim = values.ndim
        self.dtype = values.dtype
        self.nbytes = values.nbytes
        self.flags = values.flags

    __getitem__, __setitem__, __len__, __float__ = map(
        _passed_on, ("__getitem__", "__setitem__", "__len__", "__float__")
    )
    __add__, __radd__, __mul__, __rmul__ = map(_passed_on, ("__add__", "__radd__", "__mul__", "__rmul__"))
    __matmul__, swapaxes = map(_passed_on, ("__matmul__", "swapaxes"))
    __dlpack__, __dlpack_device__ = map(_passed_on, ("__dlpack__", "__dlpack_device__"))
    reshape, fill, copy, sum, argmax = map(_passed_on, ("reshape", "fill", "copy", "sum", "argmax"))

    @property
    def T(self) -> "DeviceArray":
        return DeviceArray(self.values.T)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a device array cannot become a host array; download it")


class Pointer:
    """An array's memory from its first number to its last. The simulator would copy a plain array, and lose aliases."""

    def __init__(self, dtype: type, array: DeviceArray) -> None:
        assert array.dtype == dtype
        span = 1 + sum((size - 1) * stride // 4 for size, stride in zip(array.shape, array.strides))
        self.memory = as_strided(array.values, (span if array.size else 0,), (4,))

    def __getitem__(self, index: int) -> Any:
        assert index >= 0
        return self.memory[index]

    def __setitem__(self, index: int, value: Any) -> None:
        assert index >= 0
        self.memory[index] = value


class SharedMemory(kernelapi.FakeCUDAShared):
    """In Numba's own, two threads that ask at the same moment can each get a different array."""

    def array(self, shape: int, dtype: Any, alignment: None = None) -> Array:
        if shape == 0:
            return super().array(shape, dtype)
        return self._allocations.setdefault(sys._getframe(1).f_lineno, np.full(shape, np.nan, np.float32))


@contextmanager
def _simulating() -> Iterator[None]:
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # every barrier waits for Python to change threads
    try:
        with (
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # a GPU overflows in silence
            patch.object(kernelapi, "FakeCUDAShared", SharedMemory),
        ):
            yield
    finally:
        sys.setswitchinterval(interval)


class Simulator:
    name = "none: Numba's simulator"

    def __init__(self) -> None:
        self.chip = Chip((7, 5), 64 * 1024, 2)
        self._graph: list[Callable[[], None]] | None = None

    def empty(self, shape: tuple[int, ...]) -> DeviceArray:
        return DeviceArray(np.full(shape, np.nan, np.float32))  # so that reading what was never written shows

    def owns(self, values: object) -> bool:
        return isinstance(values, DeviceArray)

    def upload(self, values: Array) -> DeviceArray:
        return DeviceArray(np.array(values, order="C"))

    def download(self, array: DeviceArray) -> Array:
        return array.values.copy()

    def address(self, array: DeviceArray) -> int:
        return array.values.ctypes.data

    def gemm(self, a: DeviceArray, b: DeviceArray, out: DeviceArray, add: bool) -> None:
        assert self._graph is None, "CuPy cannot capture a call to cuBLAS"
        arguments = sgemm_arguments(a.values, b.values, out.values, lambda matrix: matrix, one=1, beta=add)
        turn_a, turn_b, m, n, k, _, first, first_pitch, second, second_pitch, beta, result, result_pitch = arguments

        def column_major(start: Array, rows: int, columns: int, pitch: int, turn: int = 0) -> Array:
            """The matrix that cuBLAS would find from these arguments."""
            if turn:
                return column_major(start, columns, rows, pitch).T
            assert pitch >= rows
            return as_strided(start, (rows, columns), (4, 4 * pitch))

        product = column_major(first, m, k, first_pitch, turn_a) @ column_major(second, k, n, second_pitch, turn_b)
        target = column_major(result, m, n, result_pitch)
        target[...] = product + target if beta else product

    def load(self, kernel: Kernel) -> Callable[..., None]:
        simulated = cuda.jit(kernel.function)
        passed: dict[Any, Any] = {
            Floats: partial(Pointer, np.float32),
            Ints: partial(Pointer, np.int32),
            Float: np.float32,
        }

        def launch(blocks: int, *given: Any) -> None:
            assert all(type(value) is int for kind, value in zip(kernel.argument_types, given) if kind is int)
            arguments = [passed.get(kind, int)(value) for kind, value in zip(kernel.argument_types, given, strict=True)]

            def run() -> None:
                with _simulating():
                    simulated[blocks, kernel.threads, 0, kernel.shared_bytes](*arguments)

            run() if self._graph is None else self._graph.append(run)

        return launch

    def record(self, launches: Callable[[], None]) -> Callable[[], None]:
        graph: list[Callable[[], None]] = []
        self._graph = graph
        try:
            launches()
        finally:
            self._graph = None

        def replay() -> None:
            for run in graph:
                run()

        return replay

    def synchronise(self) -> None:
        """Every launch has already finished."""

    def peak_bytes(self, work: Callable[[], object]) -> int:
        return traced_peak(lambda: None, lambda _: work())
