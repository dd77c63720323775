"""The calls that make up one step of `Backend.repeat`.

An operand with three axes is (time, batch, columns), and a step takes its own matrix. Any other is the same at every
step. Each call does what the back end's method of that name does.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from seqlab.arch.backends import Array, Backend


def at_step(operands: Sequence[Array], step: int) -> list[Array]:
    return [operand[step] if operand.ndim == 3 else operand for operand in operands]


class Matmul(NamedTuple):
    a: Array
    b: Array  # its rows are contiguous
    out: Array
    add: bool = False

    def run(self, backend: Backend, step: int) -> None:
        a, out = at_step((self.a, self.out), step)
        backend.matmul(a, self.b, out, self.add)


class Map(NamedTuple):
    equation: Callable[..., Any]
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    row_sums: bool = False

    def run(self, backend: Backend, step: int) -> None:
        method = backend.row_sums if self.row_sums else backend.map
        method(self.equation, at_step(self.inputs, step), at_step(self.outputs, step))


class MapParts(NamedTuple):
    equations: Callable[..., Any]
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    width: int

    def run(self, backend: Backend, step: int) -> None:
        backend.map_parts(self.equations, at_step(self.inputs, step), at_step(self.outputs, step), self.width)


type StepCall = Matmul | Map | MapParts
