"""Recurrent layers on top of each other, in one direction or both."""

import math

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.bodies.directions import CellDirection, Direction, MatrixDirection
from seqlab.arch.cells import Cell, MatrixCell
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.checks import positive
from seqlab.arch.compiler.matrix_checks import matrix_equations
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.compiler.traced import runnable
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dropout import Dropout
from seqlab.errors import InputError


def head_sizes(design: MixerDesign, hidden_size: int, heads: int | None, key_size: int | None) -> Sizes:
    heads = math.gcd(design.heads, hidden_size) if heads is None else heads
    positive(heads=heads)
    if hidden_size % heads:
        raise InputError(f"{hidden_size} units cannot be shared equally among {heads} heads")
    key_size = design.keys(hidden_size // heads) if key_size is None else key_size
    positive(key_size=key_size)
    return Sizes(int(heads), int(key_size), hidden_size // int(heads))


class RecurrentStack:
    """Sequences arrive as rows (time × batch, features). A state is (layers × directions, batch, all states)."""

    def __init__(
        self,
        backend: Backend,
        cell: Cell | MatrixCell | MatrixEquations,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        heads: int | None = None,
        key_size: int | None = None,
    ) -> None:
        positive(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        self.input_size, self.hidden_size = int(input_size), int(hidden_size)
        self.cell = runnable(cell) if isinstance(cell, Cell) else matrix_equations(cell)
        self.ways = (False, True) if bidirectional else (False,)
        self.output_size = len(self.ways) * self.hidden_size

        def direction(size: int, layer: int, reverse: bool) -> Direction:
            if isinstance(self.cell, Cell):
                return CellDirection(backend, self.cell, size, self.hidden_size, layer, reverse)
            sizes = head_sizes(self.cell.design, self.hidden_size, heads, key_size)
            return MatrixDirection(backend, self.cell, size, sizes, layer, reverse)

        if isinstance(cell, Cell) and (heads, key_size) != (None, None):
            raise InputError(f"heads and key_size are for a MatrixCell, and {type(cell).__name__} is not one")
        self.layers = [
            [direction(size, layer, reverse) for reverse in self.ways]
            for layer, size in enumerate([self.input_size] + [self.output_size] * (num_layers - 1))
        ]
        self.state_axes = self.layers[0][0].state_axes
        self.state_size = sum(math.prod(axes.values()) for axes in self.state_axes.values())
        self.directions = [direction for layer in self.layers for direction in layer]
        self.dropouts = [Dropout(backend, dropout) for _ in self.layers[1:]]
        self.backend = backend
        self.buffers = Buffers(backend)

    def parameters(self) -> dict[str, Parameter]:
        named: dict[str, Parameter] = {}
        for direction in self.directions:
            named |= prefixed(direction.name, direction.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        for direction in self.directions:
            direction.initialise(rng, init, horizon)

    def state_shape(self, batch: int) -> tuple[int, int, int]:
        return len(self.directions), batch, self.state_size

    def numbers_per_token(self) -> int:
        """How many numbers a forward and backward pass hold for each token: tape, outputs and their gradients."""
        return self.input_size + sum(direction.numbers_per_token for direction in self.directions)

    def forward(
        self, x: Array, lengths: Indices | None, state: Array, y: Array | None, rng: np.random.Generator | None = None
    ) -> None:
        """Advance `state` in place and write `y`, with zeros at padding. `rng` turns on dropout between layers."""
        self.rows = len(x)
        self.padded = lengths is not None
        for depth, layer in enumerate(self.layers):
            if depth:
                x = self.dropouts[depth - 1].forward(x, rng)
            out = y if layer is self.layers[-1] else self.buffers.get(f"y{depth}", self.rows, self.output_size)
            if self.padded and out is not None:
                self.backend.clear(out)
            for n, direction in enumerate(layer, depth * len(layer)):
                half = out if out is None or len(layer) == 1 else out[:, direction.columns]
                direction.recurrence.forward(direction.weights, x, lengths, state[n], half)
            if out is not None:
                x = out

    def backward(self, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        """Take `d_state` back to the start in place, and write `dx` and every parameter's gradient."""
        for depth in reversed(range(len(self.layers))):
            layer = self.layers[depth]
            out = self.buffers.get(f"dx{depth % 2}", self.rows, self.output_size) if depth else dx
            if self.padded and out is not None:
                self.backend.clear(out)
            for n, direction in enumerate(layer, depth * len(layer)):
                half = None if dy is None else dy[:, direction.columns]
                direction.recurrence.backward(direction.gradients, half, d_state[n], out)
            if depth and out is not None:
                dy = self.dropouts[depth - 1].backward(out)
