"""The time loop and BPTT on a GPU. Only h U waits for the step before; each other product is one call for all steps."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from seqlab.arch.backends import Array, Buffers, CellWeights, Indices
from seqlab.arch.backends.cuda import persistent, stepwise
from seqlab.arch.backends.cuda.kernel import pitch
from seqlab.arch.cells import Cell
from seqlab.arch.padding import real_steps

if TYPE_CHECKING:
    from seqlab.arch.backends.cuda.backend import CudaBackend

MOST_GRAPHS = 256  # for one layer; batches of text come in many lengths


class CudaRecurrence:
    def __init__(self, backend: "CudaBackend", cell: Cell, reverse: bool) -> None:
        self.backend = backend
        self.device = backend.device
        self.buffers = Buffers(backend)
        self.cell, self.reverse = cell, reverse
        self._graphs: dict[tuple[Any, ...], Callable[[], None] | None] = {}
        self._lengths = None
        self._lengths_key = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaRecurrence, (self.backend, self.cell, self.reverse)  # graphs stay behind

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        W, U, b, _ = self.weights = weights
        batch = len(state)
        hidden = len(U)
        cell = self.cell
        self.steps = len(x) // batch
        self.padded = lengths is not None
        self._send_lengths(np.full(batch, self.steps) if lengths is None else lengths)
        self.x = x
        self.z = self.buffers.get("z", len(x), b.shape[1])
        self.tape = self.buffers.get("tape", len(x), (len(cell.kept) + len(cell.states)) * hidden)
        if lengths is not None:
            # The products over all rows meet the padding too, so it must be zero, whatever it held.
            real = real_steps(lengths, self.steps).ravel()
            self.x = self.buffers.get("x", *x.shape)
            self.backend.gather(x, np.where(real, np.arange(len(x)), -1), self.x)
            self.tape.fill(0)
        self.backend.matmul(self.x, W, self.z[:, : W.shape[1]])

        self.plan = persistent.plan(cell, hidden, self.device.chip.shared_bytes) if self.backend.persistent else None
        arguments = b, self.z, self.tape, state, *self._ends(y, batch)
        if self.plan:
            persistent.persistent_kernels(cell, self.plan)[0].launch(batch, U, *arguments)
        else:
            self._step_through(
                range(self.steps), stepwise.gate_kernels(cell)[0], state[:, :hidden], U, hidden, arguments
            )

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        W, U, _, _ = self.weights
        dW, dU, db, _ = gradients
        dz = self.z
        cell = self.cell
        batch, hidden = len(d_state), len(U)
        if self.padded:
            dz.fill(0)
        arguments = dz, self.tape, d_state, *self._ends(dy, batch)
        if self.plan:
            persistent.persistent_kernels(cell, self.plan)[1].launch(batch, U, *arguments)
        else:
            transposed = self.buffers.copy("transposed", U.T)
            dz_state = self.buffers.zeros("dz_state", batch, U.shape[1])
            steps = range(self.steps - 1, -2, -1)
            self._step_through(
                steps, stepwise.gate_kernels(cell)[1], dz_state, transposed, hidden, (dz_state, *arguments)
            )

        gates_end = len(cell.gates) * hidden
        ones = self.buffers.ones(len(dz))
        h_before = self.tape[:, len(cell.kept) * hidden :][:, :hidden]
        dz_input = dz[:, : W.shape[1]]
        self.backend.matmul(self.x.T, dz_input, dW)
        self.backend.matmul(h_before.T, dz[:, gates_end - U.shape[1] : gates_end], dU)
        self.backend.matmul(ones, dz, db)
        if dx is not None:
            self.backend.matmul(dz_input, W.T, dx, add=self.reverse)

    def _send_lengths(self, lengths: Indices) -> None:
        """Into the same memory if it can, since a graph remembers the address."""
        if (key := lengths.tobytes()) != self._lengths_key:
            sent = self.backend.indices(lengths)
            reusable = len(key) == len(self._lengths_key)
            if reusable and self._lengths is not None:
                self._lengths[...] = sent
            else:
                self._lengths = sent
            self._lengths_key = key

    def _ends(self, outputs: Array | None, batch: int) -> tuple[Any, ...]:
        """The last arguments of every kernel. Without outputs, any pointer will do."""
        present = (self.z, 0, 0) if outputs is None else (outputs, pitch(outputs), 1)
        return *present, self._lengths, batch, int(self.reverse)

    def _step_through(
        self, steps: range, gates: Any, a: Array, b: Array, hidden: int, arguments: tuple[Any, ...]
    ) -> None:
        """At each step, a @ b and then the gates. Launches that are needed a second time become a graph."""
        batch, depth = a.shape
        columns = b.shape[1]
        blocks, count, span = stepwise.slicing(batch, depth, columns, self.device.chip.processors)
        slices = self.buffers.get(f"slices{steps.step}", count, batch * columns)

        def launches() -> None:
            for step in steps:
                if b.size:
                    stepwise.sliced_product.launch(blocks, a, pitch(a), b, slices, batch, depth, columns, span)
                gates.over(batch * hidden, step, slices, count, hidden, *arguments)

        key = tuple(self.device.address(v) if self.device.owns(v) else v for v in (steps, a, b, slices, *arguments))
        if key not in self._graphs:
            if len(self._graphs) >= MOST_GRAPHS:
                self.device.synchronise()
                self._graphs.clear()
            self._graphs[key] = None
            return launches()
        graph = self._graphs[key] = self._graphs[key] or self.device.record(launches)
        graph()
