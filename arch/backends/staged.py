"""The time loop and BPTT, on any back end, for a cell with products or means inside its step."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, CellWeights, Indices
from seqlab.arch.backends.step_calls import Map, MapParts, Matmul, StepCall
from seqlab.arch.compiler.stages import stages_of
from seqlab.arch.compiler.terms import MEAN, reduction_name
from seqlab.arch.compiler.traced import TracedCell
from seqlab.arch.functions import Number, identity
from seqlab.arch.padding import Reordering, real_steps


@cache
def _divided_by(count: int) -> Callable[[Number], Number]:
    return lambda x: x * (1 / count)


class StagedRecurrence:
    def __init__(self, backend: Backend, cell: TracedCell, reverse: bool) -> None:
        self.backend = backend
        self.cell = cell
        self.reverse = reverse
        self.buffers = Buffers(backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return StagedRecurrence, (self.backend, self.cell, self.reverse)  # a copy leaves the last inputs behind

    def _parts(self, array: Array, start: int, stop: int | None = None) -> Array:
        return array[..., start * self.hidden : (start + 1 if stop is None else stop) * self.hidden]

    def _reductions(self, places: range, matrices: dict[str, Array], operands: Array, results: Array) -> list[StepCall]:
        """A mean is its own transpose, so the way back differs only in its matrices."""
        calls: list[StepCall] = []
        for place in places:
            name = self.cell.reductions[stages_of(self.cell).order[place]]
            operand, result = self._parts(operands, place), self._parts(results, place)
            if name == MEAN:
                mean = self.buffers.get("mean", operand.shape[-2], 1)
                calls += [
                    Map(_divided_by(self.hidden), [operand], [mean], row_sums=True),
                    Map(identity, [mean], [result]),
                ]
            else:
                calls.append(Matmul(operand, matrices[name], result))
        return calls

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        W, U, b, V = weights
        cell = self.cell
        get = self.buffers.get
        plan = stages_of(self.cell)
        batch = len(state)
        steps = len(x) // len(state)
        hidden = len(U)
        self.weights, self.hidden = weights, hidden
        self.order = Reordering(self.backend, steps, batch, lengths, self.reverse)
        self.x = self.order.read(x, self.buffers, "x")
        live = np.ones((1, 1)) if lengths is None else real_steps(lengths, steps)[..., None]
        self.live = self.buffers.copy("live", live)
        self.z = get("z", steps, batch, b.shape[1])
        self.tape = get("tape", steps + 1, batch, len(cell.kept) * hidden)
        self.backend.matmul(self.x, W, self.z.reshape(len(x), -1)[:, : W.shape[1]])

        states = self._parts(self.tape, 0, len(cell.states))
        from_state = get("hU", batch, U.shape[1])
        operands, results = get("reductions", 2, batch, len(cell.reductions) * hidden)
        inputs = [self.z[..., : W.shape[1]], from_state, b, states[:-1], results, self.live]
        matrices = {name: self._parts(V, n) for n, name in enumerate(cell.matrices)}
        calls: list[StepCall] = [Matmul(self._parts(states, 0), U, from_state)] if U.size else []
        for reductions, write_operands, _ in plan.stages:
            calls.append(
                MapParts(write_operands, inputs, [self._parts(operands, reductions.start, reductions.stop)], hidden)
            )
            calls += self._reductions(reductions, matrices, operands, results)
        self.backend.put(state, states[0])
        self.backend.repeat(range(steps), [*calls, MapParts(plan.advance, inputs, [self.tape[1:]], hidden)])
        self.backend.put(states[steps], state)
        if y is not None:
            self.order.write(self._parts(self.tape[1:].reshape(len(x), -1), 0), y, self.buffers)

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        W, U, _, V = self.weights
        cell = self.cell
        buffers = self.buffers
        plan = stages_of(self.cell)
        steps, batch, _ = self.z.shape
        dz = self.z
        hidden = self.hidden
        reduced = len(cell.reductions) * self.hidden
        d_output = buffers.zeros("dy", 1, hidden) if dy is None else self.order.read(dy, buffers, "dy")
        if dy is not None:
            d_output = d_output.reshape(steps, batch, hidden)
        d_results = buffers.get("d results", steps, batch, reduced)
        d_operands = buffers.get("reductions", batch, reduced)
        inputs = [self.tape[1:], self._parts(self.tape, 0, len(cell.states)), d_state, d_output, d_operands, self.live]
        transposed = {name: buffers.copy(f"{name}.T", self._parts(V, n).T) for n, name in enumerate(cell.matrices)}
        calls: list[StepCall] = []
        for reductions, _, write_gradients in reversed(plan.stages):
            calls.append(
                MapParts(write_gradients, inputs, [self._parts(d_results, reductions.start, reductions.stop)], hidden)
            )
            calls += self._reductions(reductions, transposed, d_results, d_operands)
        calls.append(MapParts(plan.backpropagate, inputs, [dz, d_state], hidden))
        reading_state = slice(len(cell.gates) * hidden - U.shape[1], len(cell.gates) * hidden)
        if U.size:
            calls.append(Matmul(dz[..., reading_state], buffers.copy("transposed", U.T), d_state[:, :hidden], add=True))
        self.backend.repeat(range(steps - 1, -1, -1), calls)

        # Every step used the same weights, so each of their gradients is one product over all steps.
        matmul = self.backend.matmul
        tokens = steps * batch
        dz = dz.reshape(tokens, -1)
        d_results = d_results.reshape(tokens, -1)
        tape = self.tape.reshape(tokens + batch, -1)
        matmul(self.x.T, dz[:, : W.shape[1]], gradients.input)
        matmul(tape[:tokens, :hidden].T, dz[:, reading_state], gradients.state)
        matmul(buffers.ones(tokens), dz, gradients.bias)
        for n, name in enumerate(cell.matrices):
            reduction = cell.reductions.index(name)
            operand = self._parts(tape[batch:], cell.kept.index(reduction_name(reduction)))
            matmul(operand.T, self._parts(d_results, plan.order.index(reduction)), self._parts(gradients.inner, n))
        if dx is not None:
            matmul(dz[:, : W.shape[1]], W.T, in_order := buffers.get("dx", *dx.shape))
            self.order.write(in_order, dx, buffers, add=self.reverse)
