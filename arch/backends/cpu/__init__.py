"""The default back end: float32 SIMD and threads, in Numba."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import CACHE_LINE, Array, Backend, Indices, Scalar, lone_columns, on_single_parts, part_counts
from seqlab.arch.backends.cpu import rows as row_kernels
from seqlab.arch.backends.cpu.call_table import ADDED_PRODUCT, PRODUCT, CallTable
from seqlab.arch.backends.cpu.elementwise import FEW_OPERANDS, MOST_OPERANDS, Loop, run_on_few, run_on_many
from seqlab.arch.backends.cpu.launcher import Launcher
from seqlab.arch.backends.cpu.matmul import multiply, multiply_stacks, multiply_then
from seqlab.arch.backends.cpu.recording import CpuRecording
from seqlab.arch.backends.cpu.recurrence import CpuRecurrence
from seqlab.arch.backends.cpu.scan import CpuScan
from seqlab.arch.backends.cpu.threads import start_helpers, usual_threads
from seqlab.arch.backends.step_calls import MapParts, Matmul, StepCall, at_step
from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes

# Work that makes it worth starting a thread: multiply-adds of a product or a stack of them, and numbers of a loop.
PRODUCT_WORK, STACK_WORK, LOOP_WORK = 400_000, 50_000, 20_000


class CpuBackend(Launcher):
    name = "cpu"
    records = True
    dtype = np.dtype(np.float32)

    def __init__(self, threads: int | None = None) -> None:
        """`threads` is by default Numba's thread count, or the number of cores if that is smaller."""
        self.threads = threads or usual_threads()
        start_helpers(self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuBackend, (None if self.threads == usual_threads() else self.threads,)

    def _threads_for(self, shares: int) -> int:
        return 1 if shares < 2 else min(self.threads, shares)

    def record(self, work: Callable[[], object]) -> CpuRecording:
        recording = self.recording = CpuRecording()
        try:
            work()
        finally:
            self.recording = None
        recording.finish()
        return recording

    def at_position(self, seek: Callable[[int], None], read: int) -> None:
        seek(read)
        if self.recording:
            self.recording.seeks.append(seek)

    def put(self, values: Any, out: Array) -> None:
        out[...] = values
        if self.recording and out.size:
            # What is not float32 was worked out on the host from the batch's shape, and so is the same next time.
            source = np.broadcast_to(np.asarray(values, self.dtype), out.shape)
            if source.flags.c_contiguous and out.flags.c_contiguous:
                source = source.reshape(-1)
                out = out.reshape(-1)
            three_axes = (np.newaxis,) * (3 - out.ndim)
            self.recording.add(row_kernels.copy, (source[three_axes], out[three_axes]))

    def clear(self, matrix: Array) -> None:
        if matrix.size < LOOP_WORK and not (self.recording and matrix.size):
            matrix.fill(0)
        else:
            self.map(_zero, (), (matrix.reshape(1, -1) if matrix.flags.c_contiguous else matrix,))  # on every thread

    def recurrence(self, cell: Cell, reverse: bool) -> CpuRecurrence:
        return CpuRecurrence(self, cell, reverse)

    def scan(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> CpuScan:
        return CpuScan(self, equations, sizes, reverse)

    def repeat(self, steps: range, calls: Sequence[StepCall]) -> None:
        table = CallTable()
        rows = 0
        numbers = 0
        operands: Sequence[Array]
        for call in calls:
            if isinstance(call, Matmul):
                address = ADDED_PRODUCT if call.add else PRODUCT
                operands = call[:3]
                width = call.out.shape[-1]
            elif isinstance(call, MapParts):
                operands = (*call.inputs, *call.outputs)
                width = call.width
                address = _parts_loop(call.equations, at_step(call.inputs, 0), width).address
            else:
                operands = (*call.inputs, *call.outputs)
                width = (call.inputs if call.row_sums else call.outputs)[0].shape[-1]
                address = _compile(
                    call.equation, lone_columns(at_step(call.inputs, 0), width), 0, call.row_sums
                ).address
            table.add(address, width, operands)
            rows = operands[-1].shape[-2]
            numbers = numbers + sum(operand.shape[-1] for operand in operands)
        table.run(self, steps, rows, self._threads_for(min(rows, len(steps) * rows * numbers // LOOP_WORK)))

    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        self.launch(multiply, a, b, out, add, self._threads_for(out.size * len(b) // PRODUCT_WORK))

    def matmul_then(self, equation: Callable[..., Any], a: Array, b: Array, row: Array, out: Array) -> None:
        loop = _compile(equation, (False, False), 0, False)
        self.launch(multiply_then, loop.address, a, b, row, out, self._threads_for(out.size * len(b) // PRODUCT_WORK))

    def matmuls(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        self.launch(multiply_stacks, a, b, out, add, self._threads_for(out.size * b.shape[1] // STACK_WORK))

    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        rows, width = outputs[0].shape
        loop = _compile(equation, lone_columns(inputs, width), len(scalars), False)
        self._run(loop, inputs, scalars, outputs, rows, width, self._threads_for(rows * width // LOOP_WORK))

    def row_sums(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        rows, width = inputs[0].shape
        loop = _compile(equation, lone_columns(inputs, width), len(scalars), True)
        self._run(loop, inputs, scalars, outputs, rows, width, self._threads_for(min(rows, rows * width // LOOP_WORK)))

    def map_parts(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], width: int
    ) -> None:
        if len(inputs) + len(outputs) > MOST_OPERANDS:
            return self.repeat(range(1), [MapParts(equations, inputs, outputs, width)])
        loop = _parts_loop(equations, inputs, width)
        self._run(loop, inputs, (), outputs, len(outputs[0]), width, self._threads_for(outputs[0].size // LOOP_WORK))

    def map_and_sum(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], sums: Array, width: int
    ) -> None:
        rows = len(outputs[0])
        threads = self._threads_for(outputs[0].size // LOOP_WORK)
        partial = sums if threads == 1 else self.empty(threads, sums.shape[1] + CACHE_LINE)[:, : sums.shape[1]]
        self.clear(partial)
        loop = _parts_loop(_adding_last(equations), (*inputs, partial), width)
        table = CallTable()
        table.add(loop.address, width, (*inputs, partial, *outputs, partial), per_thread=partial)
        table.run(self, range(1), rows, threads)
        if threads > 1:
            self.matmul(np.ones((1, threads), self.dtype), partial, sums)

    def _run(
        self,
        loop: Loop,
        inputs: Sequence[Array],
        scalars: Sequence[Scalar],
        outputs: Sequence[Array],
        rows: int,
        width: int,
        threads: int,
    ) -> None:
        matrices = (*inputs, self._row_of(scalars), *outputs) if scalars else (*inputs, *outputs)
        if len(matrices) > MOST_OPERANDS:
            raise ValueError(f"an equation can have {MOST_OPERANDS} operands at most")
        few = len(matrices) <= FEW_OPERANDS
        padding = (FEW_OPERANDS if few else MOST_OPERANDS) - len(matrices)
        run = run_on_few if few else run_on_many
        self.launch(run, loop.address, rows, width, threads, *matrices, *matrices[:1] * padding)

    def _row_of(self, scalars: Sequence[Scalar]) -> Array:
        row = np.empty((1, len(scalars)), self.dtype)
        for n, scalar in enumerate(scalars):
            if isinstance(scalar, np.ndarray):
                self.put(scalar, row[:, n : n + 1])
            else:
                row[0, n] = scalar
        return row

    def softmax_rows(self, scores: Array, first: Indices, stop: Indices, scale: float = 1.0) -> None:
        self.launch(row_kernels.softmax_rows, scores, first, stop, scale, self._threads_for(scores.size // LOOP_WORK))

    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        self.launch(row_kernels.gather, table, rows, out)

    def scatter(self, values: Array, rows: Indices, table: Array) -> None:
        self.launch(row_kernels.scatter, values, rows, table, False)

    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        self.launch(row_kernels.scatter, values, rows, table, True)

    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        self.launch(
            row_kernels.sparse_matmul,
            rows,
            columns,
            entries,
            b,
            out,
            self._threads_for(len(rows) * b.shape[1] // LOOP_WORK),
        )

    def noise(self, seed: int, out: Array) -> None:
        row_kernels.fill_with_noise(seed, out.reshape(-1))
        if self.recording:
            self.recording.seeds.append(self.recording.add(row_kernels.fill_with_noise, (seed, out.reshape(-1)))[:1])

    def norm(self, values: Array, out: Array) -> None:
        self.launch(row_kernels.norm, values, np.empty(self._threads_for(values.size // (5 * LOOP_WORK))), out)

    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        self.launch(
            row_kernels.softmax_loss, logits, targets, losses, scale, self._threads_for(logits.size // LOOP_WORK)
        )


def _zero() -> float:
    return 0.0


@cache
def _compile(equation: Callable[..., Any], columns: tuple[bool, ...], scalars: int, summing: bool) -> Loop:
    return Loop(on_single_parts(equation), [1] * len(columns), scalars, columns, summing)


_compile_parts = cache(Loop)


def _parts_loop(equations: Callable[..., Any], inputs: Sequence[Array], width: int) -> Loop:
    lone = tuple([0 < matrix.shape[1] < width for matrix in inputs])
    return _compile_parts(equations, part_counts(inputs, width), 0, lone)


@cache
def _adding_last(equations: Callable[..., Any]) -> Callable[..., Any]:
    def adding(*inputs: Any) -> list[Any]:
        *results, terms = equations(*inputs[:-1])
        return [*results, [so_far + term for so_far, term in zip(inputs[-1], terms)]]

    return adding


def make_backend() -> Backend:
    return CpuBackend()
