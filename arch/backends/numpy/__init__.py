"""The reference back end: float64 and plain NumPy. Read this one first."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend, Indices
from seqlab.arch.backends.noise import noise_at
from seqlab.arch.backends.numpy.bptt import ReferenceRecurrence, on_parts
from seqlab.arch.backends.numpy.scan import ReferenceScan
from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes


class NumpyBackend(Backend):
    name = "numpy"
    dtype = np.dtype(np.float64)

    def recurrence(self, cell: Cell, reverse: bool) -> ReferenceRecurrence:
        return ReferenceRecurrence(cell, reverse)

    def scan(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> ReferenceScan:
        return ReferenceScan(equations, sizes, reverse)

    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        out[...] = out + a @ b if add else a @ b

    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: float
    ) -> None:
        results = equation(*inputs, *scalars)
        for out, result in zip(outputs, results if isinstance(results, tuple) else (results,), strict=True):
            out[...] = result

    def row_sums(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: float
    ) -> None:
        terms = np.empty((len(outputs), *inputs[0].shape))
        self.map(equation, inputs, list(terms), *scalars)
        for out, term in zip(outputs, terms):
            out[...] = term.sum(axis=1, keepdims=True)

    def map_parts(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], width: int
    ) -> None:
        for out, result in zip(outputs, on_parts(equations, width, *inputs), strict=True):
            out[...] = result

    matmuls = matmul

    def softmax_rows(self, scores: Array, first: Indices, stop: Indices, scale: float = 1.0) -> None:
        columns = np.arange(scores.shape[1])
        seen = np.where((first[:, None] <= columns) & (columns < stop[:, None]), scale * scores, -np.inf)
        weights = np.exp(seen - seen.max(axis=1, keepdims=True))
        scores[...] = weights / weights.sum(axis=1, keepdims=True)

    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        out[...] = table[rows]

    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        np.add.at(table, rows, values)

    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        np.add.at(out, rows, entries.T * b[columns])

    def noise(self, seed: int, out: Array) -> None:
        out[...] = noise_at(np.arange(out.size, dtype=np.uint32), np.uint32(seed)).reshape(out.shape)

    def norm(self, values: Array, out: Array) -> None:
        out[...] = np.sqrt(np.sum(values**2))

    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        shifted = logits - logits.max(axis=1, keepdims=True)  # the same softmax, and exp cannot overflow
        log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        right = np.arange(len(targets)), targets
        losses[:, 0] = -log_p[right]
        logits[...] = scale * np.exp(log_p)
        logits[right] -= scale  # the gradient is p − onehot(target)


def make_backend() -> Backend:
    return NumpyBackend()
