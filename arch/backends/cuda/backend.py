"""The back end's operations. Indices arrive on the host, where they were checked, and are sent as they are needed."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend, Indices, Scalar, lone_columns, part_counts
from seqlab.arch.backends.cuda import rows as row_kernels
from seqlab.arch.backends.cuda.elementwise import elementwise_kernel, parts_kernel
from seqlab.arch.backends.cuda.kernel import MOST_BLOCKS, THREADS, get_device, pitch, with_pitches
from seqlab.arch.backends.cuda.recurrence import CudaRecurrence
from seqlab.arch.backends.cuda.scan import CudaScan
from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes

MOST_ROWS = 2**31 - 1  # indices are 32 bits
NUMBERS_A_THREAD = 8  # in a sum; fewer would leave more to add up afterwards


class CudaBackend(Backend):
    name = "cuda"
    on_host = False
    dtype = np.dtype(np.float32)

    def __init__(self, persistent: bool = True) -> None:
        """Without `persistent`, even small layers take a product and a gate kernel a step."""
        self.device = get_device()
        self.persistent = persistent
        self.device_name = self.device.name
        self._one = self.device.upload(np.ones((1, 1), np.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaBackend, (self.persistent,)

    def empty(self, *shape: int) -> Array:
        try:
            return self.device.empty(shape)
        except MemoryError:
            raise MemoryError(
                f"the GPU has no room for another {4 * math.prod(shape) / 1e9:,.2f} GB, an array of shape {shape}; "
                "use a smaller length, batch or hidden size"
            ) from None

    def owns(self, values: object) -> bool:
        return self.device.owns(values)

    def is_plain(self, array: Array) -> bool:
        return array.flags.c_contiguous

    def put(self, values: Any, out: Array) -> None:
        out[...] = values if self.owns(values) else self.device.upload(np.ascontiguousarray(values, np.float32))

    def host(self, array: Array) -> Array:
        return self.device.download(array)

    def synchronise(self) -> None:
        self.device.synchronise()

    def peak_bytes[Built](self, build: Callable[[], Built], use: Callable[[Built], object]) -> int:
        return self.device.peak_bytes(lambda: use(build()))

    def indices(self, values: Indices) -> Any:
        if len(values) > MOST_ROWS:
            raise MemoryError(f"a batch of {len(values):,} tokens is more than the GPU kernels can index")
        return self.device.upload(values.astype(np.int32))

    def recurrence(self, cell: Cell, reverse: bool) -> CudaRecurrence:
        return CudaRecurrence(self, cell, reverse)

    def scan(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> CudaScan:
        return CudaScan(self, equations, sizes, reverse)

    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        if a.size and b.size:
            self.device.gemm(a, b, out, add)
        elif not add:
            out.fill(0)

    def matmuls(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        out[...] = out + a @ b if add else a @ b  # CuPy hands these to cuBLAS as one batch

    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        rows, width = outputs[0].shape
        kernel = elementwise_kernel(equation, lone_columns(inputs, width), len(outputs), tuple(map(self.owns, scalars)))
        kernel.over(rows * width, rows, width, *with_pitches(*inputs, *outputs), *scalars)

    def row_sums(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        rows, width = inputs[0].shape
        kernel = elementwise_kernel(
            equation, lone_columns(inputs, width), len(outputs), tuple(map(self.owns, scalars)), True
        )
        kernel.launch(min(rows, MOST_BLOCKS), rows, width, *with_pitches(*inputs, *outputs), *scalars)

    def map_parts(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], width: int
    ) -> None:
        kernel = parts_kernel(equations, part_counts(inputs, width), len(outputs), lone_columns(inputs, width))
        kernel.over(len(outputs[0]) * width, len(outputs[0]), width, *with_pitches(*inputs, *outputs))

    def softmax_rows(self, scores: Array, first: Indices, stop: Indices, scale: float = 1.0) -> None:
        arguments = scores, pitch(scores), self.indices(first), self.indices(stop), scale, *scores.shape
        row_kernels.softmax_rows.launch(min(len(scores), MOST_BLOCKS), *arguments)

    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        row_kernels.gather.over(out.size, table, pitch(table), self.indices(rows), out, pitch(out), *out.shape)

    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        self.sparse_matmul(rows, np.arange(len(rows)), self._one, values, table)

    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        order = np.argsort(rows.astype(np.min_scalar_type(len(out))), kind="stable")  # small integers sort by radix
        starts = np.flatnonzero(np.diff(rows[order], prepend=-1, append=-1))
        parts = rows[order[starts[:-1]]], starts, order, columns[order]
        sent = self.indices(np.concatenate(parts))
        stops = np.cumsum([0, *map(len, parts)]).tolist()
        pieces = [sent[start:stop] for start, stop in pairwise(stops)]
        count = len(parts[0])
        width = out.shape[1]
        matrices = entries, int(entries.size > 1), b, pitch(b), out, pitch(out)
        row_kernels.sparse_matmul.over(count * width, *pieces, *matrices, count, width)

    def noise(self, seed: int, out: Array) -> None:
        row_kernels.fill_with_noise.over(out.size, seed, out, out.size)

    def norm(self, values: Array, out: Array) -> None:
        blocks = min(-(-values.size // (THREADS * NUMBERS_A_THREAD)), MOST_BLOCKS)
        sums = self.empty(blocks, 2)
        row_kernels.sum_squares.launch(blocks, values, values.size, sums)
        row_kernels.finish_norm.launch(1, sums, blocks, out)

    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        arguments = logits, pitch(logits), self.indices(targets), losses, scale, *logits.shape
        row_kernels.softmax_loss.launch(min(len(logits), MOST_BLOCKS), *arguments)
