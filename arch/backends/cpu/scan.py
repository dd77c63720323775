"""Run a matrix cell: compile its loops for these sizes, share the heads between threads, and hold the buffers."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Buffers, Indices
from seqlab.arch.backends.cpu.call_table import CallTable
from seqlab.arch.backends.cpu.elementwise import LOOP
from seqlab.arch.backends.cpu.launcher import Launcher
from seqlab.arch.backends.cpu.machine_code import compile_function
from seqlab.arch.backends.cpu.scan_loops import ScanLoops
from seqlab.arch.backends.prepared import PreparedWeights
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes

THREAD_WORK = 100_000  # numbers of state, over all steps, that make it worth starting a thread


@cache
def _loops(equations: MatrixEquations, sizes: Sizes, reverse: bool) -> ScanLoops:
    return ScanLoops(equations, sizes, reverse)


@cache
def _compiled(loops: ScanLoops, backwards: bool) -> int:
    return compile_function(LOOP, loops.write_backward if backwards else loops.write_forward)


class CpuScan:
    def __init__(self, backend: Launcher, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> None:
        self.arguments = backend, equations, sizes, reverse
        self.backend = backend
        self.sizes = sizes
        self.buffers = Buffers(backend)
        self.weights = PreparedWeights(backend, equations, sizes)
        self.loops = _loops(equations, sizes, reverse)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuScan, self.arguments  # compiled code stays behind

    def forward(
        self, gates: Sequence[Array], weights: Array, lengths: Indices | None, state: Array, y: Array, learning: bool
    ) -> None:
        batch = len(state)
        self.steps = len(y) // batch
        self.gates = gates
        self.prepared = self.weights.forward(weights)
        self.lengths = np.full((1, batch), self.steps, np.int64) if lengths is None else lengths[None].astype(np.int64)
        segments = -(-self.steps // self.loops.span) if learning else 1  # with one row, each overwrites the last
        self.saved = self.buffers.get("saved", segments, batch * self.sizes.heads * self.loops.saved_size)
        self._run(_compiled(self.loops, False), [state, y, *gates])

    def backward(self, dy: Array, d_state: Array, d_gates: Sequence[Array], d_weights: Array) -> None:
        d_prepared = self.weights.gradients(len(d_state))
        self._run(_compiled(self.loops, True), [d_state, dy, *self.gates, *d_gates, d_prepared])
        self.weights.backward(d_weights)

    def _run(self, address: int, operands: list[Array]) -> None:
        """The loop's rows are the heads of all sequences."""
        batch = self.lengths.shape[1]
        table = CallTable()
        heads = batch * self.sizes.heads
        threads = max(1, min(self.backend.threads, heads, self.steps * operands[0].size // THREAD_WORK))
        scratch = self.buffers.get("scratch", threads, self.loops.scratch_size)
        table.add(address, batch, [scratch, self.lengths, self.saved, self.prepared, *operands], per_thread=scratch)
        table.run(self.backend, range(1), heads, threads)
