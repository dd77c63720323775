"""The time loop and BPTT for matrix cells. Every value is an array (batch, heads, keys or 1, values or 1)."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Indices
from seqlab.arch.cells.matrix import VALUES
from seqlab.arch.compiler.matrix_equations import KEY_SIZE, Declared, MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.compiler.terms import OPERATIONS, Program, operand_value


class Step(NamedTuple):
    rows: Indices  # its rows of the gates and of y
    live: Indices  # the sequences that have a real token at this step
    values: list[Array]  # of each line of the equations


class ReferenceScan:
    def __init__(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> None:
        self.equations, self.sizes, self.reverse = equations, sizes, reverse

    def __reduce__(self) -> tuple[type, tuple[MatrixEquations, Sizes, bool]]:
        return ReferenceScan, (self.equations, self.sizes, self.reverse)  # a copy leaves the last inputs behind

    def forward(
        self, gates: Sequence[Array], weights: Array, lengths: Indices | None, state: Array, y: Array, learning: bool
    ) -> None:
        self.gates, self.weights, self.lengths = gates, weights, lengths
        times = range(len(y) // len(state))[:: -1 if self.reverse else 1]
        span = math.isqrt(len(times))  # so that as many states are kept as are recomputed at a time
        self.segments = []
        for start in range(0, len(times), span):
            self.segments.append((times[start : start + span], state.copy()))
            for rows, _, values in self.steps(times[start : start + span], state):
                y[rows] = self._results(values, [("h", VALUES)], len(rows))

    def steps(self, times: range, state: Array) -> Iterator[Step]:
        """Advance `state` in place."""
        equations = self.equations
        batch = len(state)
        for t in times:
            live = np.arange(batch) if self.lengths is None else np.flatnonzero(t < self.lengths)
            rows = t * batch + live
            inputs = self._split("gate", equations.gates, np.hstack([gate[rows] for gate in self.gates]))
            inputs |= self._split("weight", equations.weights, self.weights)
            inputs |= self._split("before", equations.states, state[live])
            values = equations.step.values(inputs | {KEY_SIZE: float(self.sizes.keys)})
            state[live] = self._results(values, equations.states, len(rows))
            yield Step(rows, live, values)

    def backward(self, dy: Array, d_state: Array, d_gates: Sequence[Array], d_weights: Array) -> None:
        equations = self.equations
        d_weights[...] = 0
        for times, state in reversed(self.segments):
            for rows, live, values in reversed(list(self.steps(times, state.copy()))):
                d_results = self._split("", [("h", VALUES)], dy[rows]) | self._split(
                    "", equations.states, d_state[live]
                )
                d = _pull_back(equations.step, values, d_results)
                for (name, _), d_gate in zip(equations.gates, d_gates):
                    d_gate[rows] = d.get(f"gate.{name}", 0)
                for name, columns in self.sizes.columns(equations.weights).items():
                    d_weights[:, columns] += d.get(f"weight.{name}", 0)
                for name, columns in self.sizes.columns(equations.states).items():
                    d_state[live, columns] = d.get(f"before.{name}", 0)

    def _split(self, group: str, declared: Sequence[tuple[str, str]], rows: Array) -> dict[str, Array]:
        columns = self.sizes.columns(declared)
        return {
            f"{group}.{name}": rows[:, columns[name]].reshape(len(rows), *self.sizes.shape(kind))
            for name, kind in declared
        }

    def _results(self, values: list[Array], declared: Declared | list[tuple[str, str]], rows: int) -> Array:
        lines = dict(self.equations.step.results)
        found = [
            np.broadcast_to(operand_value(values, lines[name]), (rows, *self.sizes.shape(kind)))
            for name, kind in declared
        ]
        return np.hstack([_flat(result) for result in found])


def _flat(values: Array) -> Array:
    return values.reshape(len(values), math.prod(values.shape[1:]))


def _like(gradient: Array, value: Array) -> Array:
    """A value that was repeated along an axis gets the sum of its copies' gradients."""
    gradient = np.broadcast_to(gradient, np.broadcast_shapes(gradient.shape, value.shape))
    return gradient.sum(axis=tuple(axis for axis, size in enumerate(value.shape) if size == 1), keepdims=True)


def _pull_back(program: Program, values: list[Array], d_results: dict[str, Array]) -> dict[str, Array]:
    """The chain rule, last line first. It returns each input's gradient, as rows."""
    d: dict[int, Array] = {}

    def add(at: int | str, gradient: Array | None) -> None:
        if isinstance(at, int) and gradient is not None and np.ndim(values[at]):
            d[at] = d.get(at, 0) + _like(gradient, values[at])

    for name, at in program.results:
        add(at, d_results[f".{name}"])
    gradients = {}
    for n, (operation, *operands) in reversed(list(enumerate(program.lines))):
        if n in d and operation == "input":
            gradients[str(operands[0])] = _flat(d[n])
        elif n in d:
            given = [operand_value(values, at) for at in operands]
            for at, gradient in zip(operands, OPERATIONS[str(operation)].pull_back(d[n], values[n], *given)):
                add(at, gradient)
    return gradients
