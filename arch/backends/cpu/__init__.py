"""The default back end: float32 SIMD and threads, in Numba."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend, Indices, lone_columns, on_single_parts
from seqlab.arch.backends.cpu import rows as row_kernels
from seqlab.arch.backends.cpu.elementwise import FEW_OPERANDS, MOST_OPERANDS, Loop, run_on_few, run_on_many
from seqlab.arch.backends.cpu.matmul import multiply, multiply_stacks, multiply_then
from seqlab.arch.backends.cpu.recurrence import CpuRecurrence
from seqlab.arch.backends.cpu.threads import start_helpers, usual_threads
from seqlab.arch.cells import Cell

# Work that makes it worth starting a thread: multiply-adds of a product or a stack of them, and numbers of a loop.
PRODUCT_WORK, STACK_WORK, LOOP_WORK = 400_000, 50_000, 20_000


class CpuBackend(Backend):
    name, replays = "cpu", True
    dtype = np.dtype(np.float32)

    def __init__(self, threads: int | None = None) -> None:
        """`threads` is by default Numba's thread count, or the number of cores if that is smaller."""
        self.threads = threads or usual_threads()
        start_helpers(self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuBackend, (None if self.threads == usual_threads() else self.threads,)

    def _threads_for(self, shares: int) -> int:
        return 1 if shares < 2 else min(self.threads, shares)

    def clear(self, matrix: Array) -> None:
        self.map(_zero, (), (matrix.reshape(1, -1) if matrix.flags.c_contiguous else matrix,))  # on every thread

    def recurrence(self, cell: Cell, reverse: bool) -> CpuRecurrence:
        return CpuRecurrence(self, self.threads, cell, reverse)

    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        multiply(a, b, out, add, self._threads_for(out.size * len(b) // PRODUCT_WORK))

    def matmul_then(self, equation: Callable[..., Any], a: Array, b: Array, row: Array, out: Array) -> None:
        loop = _compile(equation, (False, False), 0, False)
        multiply_then(loop.address, a, b, row, out, self._threads_for(out.size * len(b) // PRODUCT_WORK))

    def matmuls(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        multiply_stacks(a, b, out, add, self._threads_for(out.size * b.shape[1] // STACK_WORK))

    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: float
    ) -> None:
        rows, width = outputs[0].shape
        loop = _compile(equation, lone_columns(inputs, width), len(scalars), False)
        self._run(loop, inputs, scalars, outputs, rows, width, self._threads_for(rows * width // LOOP_WORK))

    def row_sums(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: float
    ) -> None:
        rows, width = inputs[0].shape
        loop = _compile(equation, lone_columns(inputs, width), len(scalars), True)
        self._run(loop, inputs, scalars, outputs, rows, width, self._threads_for(min(rows, rows * width // LOOP_WORK)))

    def map_parts(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], width: int
    ) -> None:
        loop = _compile_parts(equations, tuple([matrix.shape[1] // width for matrix in inputs]))
        self._run(loop, inputs, (), outputs, len(outputs[0]), width, self._threads_for(outputs[0].size // LOOP_WORK))

    def _run(
        self,
        loop: Loop,
        inputs: Sequence[Array],
        scalars: Sequence[float],
        outputs: Sequence[Array],
        rows: int,
        width: int,
        threads: int,
    ) -> None:
        matrices = (*inputs, np.array([scalars], np.float32), *outputs) if scalars else (*inputs, *outputs)
        if len(matrices) > MOST_OPERANDS:
            raise ValueError(f"an equation can have {MOST_OPERANDS} operands at most")
        few = len(matrices) <= FEW_OPERANDS
        padding = (FEW_OPERANDS if few else MOST_OPERANDS) - len(matrices)
        (run_on_few if few else run_on_many)(loop.address, rows, width, threads, *matrices, *matrices[:1] * padding)

    def softmax_rows(self, scores: Array, first: Indices, stop: Indices, scale: float = 1.0) -> None:
        row_kernels.softmax_rows(scores, first, stop, scale, self._threads_for(scores.size // LOOP_WORK))

    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        row_kernels.gather(table, rows, out)

    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        row_kernels.scatter(values, rows, table, True)

    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        row_kernels.sparse_matmul(
            rows, columns, entries, b, out, self._threads_for(len(rows) * b.shape[1] // LOOP_WORK)
        )

    def noise(self, seed: int, out: Array) -> None:
        row_kernels.fill_with_noise(seed, out.reshape(-1))

    def norm(self, values: Array) -> float:
        return row_kernels.sum_of_squares(values, np.empty(self._threads_for(values.size // (5 * LOOP_WORK)))) ** 0.5

    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        row_kernels.softmax_loss(logits, targets, losses, scale, self._threads_for(logits.size // LOOP_WORK))


def _zero() -> float:
    return 0.0


@cache
def _compile(equation: Callable[..., Any], columns: tuple[bool, ...], scalars: int, summing: bool) -> Loop:
    return Loop(on_single_parts(equation), [1] * len(columns), scalars, columns, summing)


_compile_parts = cache(Loop)


def make_backend() -> Backend:
    return CpuBackend()
