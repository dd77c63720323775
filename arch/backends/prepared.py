"""What a matrix cell works out from its weights alone, once a pass, and the way back from there."""

from collections.abc import Callable
from functools import cache
from typing import Any

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.compiler.derivative import differentiate
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes, parts_of
from seqlab.arch.compiler.terms import Program


@cache
def _equations(program: Program, weights: tuple[str, ...]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    keeping, backward = differentiate(program)
    names = [f"weight.{name}" for name in weights]

    def prepare(*values: Parts) -> list[Parts]:
        return [list(program.run({name: value for name, (value,) in zip(names, values)}).values())]

    def prepare_back(d: Parts, *values: Parts) -> list[Parts]:
        given = {name: value for name, (value,) in zip(names, values)}
        given |= {f"now.{name}": value for name, value in keeping.run(given).items()}
        found = backward.run(given | {f"d.{name}": value for (name, _), value in zip(program.results, d)})
        return [[found.get(name, 0.0)] for name in names]

    return prepare, prepare_back


class PreparedWeights:
    def __init__(self, backend: Backend, equations: MatrixEquations, sizes: Sizes) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        parts = parts_of(equations, sizes.keys)
        weight_columns = sizes.columns(equations.weights)
        self.columns = sizes.columns(list(parts.prepared.items()))
        self.size = max(1, sizes.total(list(parts.prepared.items())))
        self.groups = []
        for kind, program in parts.prepare.items():
            weights = tuple(name for name, other in equations.weights if other == kind)
            results = slice(self.columns[program.results[0][0]].start, self.columns[program.results[-1][0]].stop)
            width = sizes.heads * sizes.of_head(kind)
            self.groups.append(
                (_equations(program, weights), [weight_columns[name] for name in weights], results, width)
            )

    def forward(self, weights: Array) -> Array:
        self.weights = weights
        prepared = self.buffers.get("prepared", 1, self.size)
        for (prepare, _), sources, results, width in self.groups:
            self.backend.map_parts(prepare, [weights[:, at] for at in sources], [prepared[:, results]], width)
        return prepared

    def gradients(self, batch: int) -> Array:
        """Zeros for a kernel to add to: a row for each sequence, so that the sum has one order on any threads."""
        self.by_sequence = self.buffers.zeros("by sequence", batch, self.size)
        return self.by_sequence

    def backward(self, d_weights: Array) -> None:
        if not d_weights.size:
            return
        self.backend.clear(d_weights)
        d = self.buffers.get("d", 1, self.size)
        self.backend.matmul(self.buffers.ones(len(self.by_sequence)), self.by_sequence, d)
        for (_, prepare_back), sources, results, width in self.groups:
            inputs = [d[:, results], *(self.weights[:, at] for at in sources)]
            self.backend.map_parts(prepare_back, inputs, [d_weights[:, at] for at in sources], width)
