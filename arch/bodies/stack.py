"""Recurrent layers on top of each other, in one direction or both."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Calls, CellWeights, Indices
from seqlab.arch.cells import Cell
from seqlab.arch.cells.traced import runnable
from seqlab.arch.checks import positive
from seqlab.arch.initialise import bias_parameter, initialise_cell
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dropout import Dropout


class Direction:
    """One direction of one layer: its weights and its time loop."""

    def __init__(self, backend: Backend, cell: Cell, input_size: int, hidden_size: int, layer: int, reverse: bool):
        self.name = f"l{layer}_reverse" if reverse else f"l{layer}"
        self.columns = slice(hidden_size, None) if reverse else slice(hidden_size)  # its half of the layer's output
        self.recurrence = backend.recurrence(cell, reverse)
        self.W = Parameter(input_size, len(cell.input_gates) * hidden_size)
        self.U = Parameter(hidden_size, len(cell.state_gates) * hidden_size)
        self.b = bias_parameter(cell, hidden_size)

    @property
    def weights(self) -> CellWeights:
        return CellWeights(self.W.value, self.U.value, self.b.value)

    @property
    def gradients(self) -> CellWeights:
        return CellWeights(self.W.gradient, self.U.gradient, self.b.gradient)


class RecurrentStack:
    """Sequences arrive as rows (time × batch, features). A state is (layers × directions, batch, states × hidden)."""

    def __init__(
        self,
        backend: Backend,
        cell: Cell,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
    ) -> None:
        positive(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        cell = runnable(cell)
        self.cell, self.input_size, self.hidden_size = cell, int(input_size), int(hidden_size)
        self.ways = (False, True) if bidirectional else (False,)
        self.output_size = len(self.ways) * self.hidden_size
        self.layers = [
            [Direction(backend, cell, size, self.hidden_size, layer, reverse) for reverse in self.ways]
            for layer, size in enumerate([self.input_size] + [self.output_size] * (num_layers - 1))
        ]
        self.directions = [direction for layer in self.layers for direction in layer]
        self.dropouts = [Dropout(backend, dropout) for _ in self.layers[1:]]
        self.backend, self.buffers = backend, Buffers(backend)

    def parameters(self) -> dict[str, Parameter]:
        named: dict[str, Parameter] = {}
        for direction in self.directions:
            named |= prefixed(direction.name, {"W": direction.W, "U": direction.U, "b": direction.b})
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        for direction in self.directions:
            initialise_cell(self.cell, direction.weights, rng, init, horizon)

    def state_shape(self, batch: int) -> tuple[int, int, int]:
        return len(self.directions), batch, len(self.cell.states) * self.hidden_size

    def numbers_per_token(self) -> int:
        """How many numbers a forward and backward pass hold for each token: tape, outputs and their gradients."""
        return self.input_size + len(self.layers) * self.output_size * (len(self.cell.kept) + 2)

    def forward(
        self, x: Array, lengths: Indices | None, state: Array, y: Array | None, rng: np.random.Generator | None = None
    ) -> list[Calls | None]:
        """Advance `state` in place and write `y`, with zeros at padding. `rng` turns on dropout between layers.

        The result is what each direction's time loop returned.
        """
        self.rows, self.padded, calls = len(x), lengths is not None, []
        for depth, layer in enumerate(self.layers):
            if depth:
                x = self.dropouts[depth - 1].forward(x, rng)
            out = y if layer is self.layers[-1] else self.buffers.get(f"y{depth}", self.rows, self.output_size)
            if self.padded and out is not None:
                self.backend.clear(out)
            for n, direction in enumerate(layer, depth * len(layer)):
                half = out if out is None or len(layer) == 1 else out[:, direction.columns]
                calls.append(direction.recurrence.forward(direction.weights, x, lengths, state[n], half))
            if out is not None:
                x = out
        return calls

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
