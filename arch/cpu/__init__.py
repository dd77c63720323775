"""The default back end: float32 SIMD and threads, in Numba."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np

from seqlab.arch.backend import Array, Backend, Indices
from seqlab.arch.cells import Cell
from seqlab.arch.cpu import rows as row_kernels
from seqlab.arch.cpu.elementwise import Loop, run_loop
from seqlab.arch.cpu.matmul import multiply
from seqlab.arch.cpu.recurrence import CpuRecurrence

# Work that makes it worth starting a thread: multiply-adds of a product, and numbers of an element-wise loop.
PRODUCT_WORK, LOOP_WORK = 400_000, 20_000


class CpuBackend(Backend):
    name = "cpu"
    dtype = np.dtype(np.float32)

    def __init__(self, threads: int | None = None) -> None:
        """`threads` is at most Numba's thread count, which is the default."""
        self.threads = min(threads or numba.get_num_threads(), numba.get_num_threads())

    def _threads_for(self, shares: int) -> int:
        return max(1, min(self.threads, shares))

    def recurrence(self, cell: Cell, reverse: bool) -> CpuRecurrence:
        return CpuRecurrence(self, self.threads, cell, reverse)

    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        multiply(a, b, out, add, False, self._threads_for(out.size * len(b) // PRODUCT_WORK))

    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: float
    ) -> None:
        numbers = [np.array([scalars], np.float32)] if scalars else []
        entries: list[int] = []
        for matrix in (*inputs, *numbers, *outputs):
            entries += matrix.ctypes.data, matrix.strides[0] if len(matrix) > 1 else 0
        table = np.array(entries, np.int64)
        rows, columns = outputs[0].shape
        loop = _compile(equation, len(inputs), len(scalars))
        run_loop(loop.address, table.ctypes.data, rows, columns, self._threads_for(rows * columns // LOOP_WORK))

    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        row_kernels.gather(table, rows, out)

    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        row_kernels.scatter(values, rows, table, True)

    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        row_kernels.sparse_matmul(rows, columns, entries, b, out)

    def noise(self, seed: int, out: Array) -> None:
        row_kernels.fill_with_noise(seed, out.reshape(-1))

    def norm(self, values: Array) -> float:
        return row_kernels.sum_of_squares(values) ** 0.5

    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        row_kernels.softmax_loss(logits, targets, losses, scale, self._threads_for(logits.size // LOOP_WORK))


@cache
def _compile(equation: Callable[..., Any], inputs: int, scalars: int) -> Loop:
    def on_operands(*operands: list[Any]) -> list[list[Any]]:
        results = equation(*(vector for operand in operands for vector in operand))
        return [[result] for result in (results if isinstance(results, tuple) else (results,))]

    return Loop(on_operands, [1] * inputs, scalars)


def make_backend() -> Backend:
    return CpuBackend()
