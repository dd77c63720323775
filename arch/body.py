"""The middle of a model: from a row of features a token to a row of features for each answer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from seqlab.arch.backend import Array, Backend, Buffers, Indices
from seqlab.arch.cells import Cell
from seqlab.arch.parameters import Parameter
from seqlab.arch.segments import RECOMPUTE_ABOVE, SegmentedStack
from seqlab.arch.stack import RecurrentStack


class Layout(NamedTuple):
    """The shape of a batch, and where its answers are due."""

    steps: int
    batch: int
    lengths: Indices | None = None
    rows: Indices | None = None  # those of the time × batch rows that are wanted, if not all
    last: bool = False  # instead, one row a sequence, after it has all been read
    read: int = 0  # steps of the same stream that came before

    def real_steps(self) -> Array:
        """(time, batch): True where there is a token."""
        return np.arange(self.steps)[:, None] < (
            np.full(self.batch, self.steps) if self.lengths is None else self.lengths
        )

    def last_rows(self) -> Indices:
        return ((self.steps if self.lengths is None else self.lengths) - 1) * self.batch + np.arange(self.batch)


class Body(ABC):
    output_size: int

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]: ...

    @abstractmethod
    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None: ...

    @abstractmethod
    def state_shape(self, batch: int) -> tuple[int, ...]:
        """The shape of what is carried from one stretch of a stream to the next."""

    @abstractmethod
    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        """About how many numbers a forward and backward pass hold, beyond the parameters."""

    @abstractmethod
    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        """(time × batch, features) → (answers, output_size). `state` advances in place; `rng` turns on dropout."""

    @abstractmethod
    def backward(self, d_features: Array, dx: Array | None) -> None:
        """Write `dx` and the parameters' gradients. No gradient flows into the carried state."""


class RecurrentBody(Body):
    def __init__(
        self,
        backend: Backend,
        cell: Cell,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        recompute_above: int = RECOMPUTE_ABOVE,
    ) -> None:
        self.backend, self.buffers = backend, Buffers(backend)
        self.stack = RecurrentStack(backend, cell, input_size, hidden_size, num_layers, bidirectional, dropout)
        self.segments = SegmentedStack(backend, self.stack, recompute_above)
        self.output_size = self.stack.output_size

    def parameters(self) -> dict[str, Parameter]:
        return self.stack.parameters()

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.stack.initialise(rng, init, horizon)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return self.stack.state_shape(batch)

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        return self.segments.numbers_held(steps, batch)

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.layout = layout
        answers = layout.batch if layout.last else len(x if layout.rows is None else layout.rows)
        features = self.buffers.get("features", answers, self.output_size)
        self.segments.forward(x, layout.lengths, state, None if layout.last else features, layout.rows, rng)
        if layout.last:
            for half, h in self._final_outputs(features, state):
                half[...] = h
        return features

    def backward(self, d_features: Array, dx: Array | None) -> None:
        d_state = self.buffers.zeros("d_state", *self.state_shape(self.layout.batch))
        if self.layout.last:
            for half, dh in self._final_outputs(d_features, d_state):
                dh[...] = half
        self.segments.backward(None if self.layout.last else d_features, d_state, dx)

    def _final_outputs(self, features: Array, state: Array) -> list[tuple[Array, Array]]:
        """Pair each half of `features` with its direction's own final h: the reverse one ends at the first token."""
        top = self.stack.layers[-1]
        return [(features[:, way.columns], h[:, : self.stack.hidden_size]) for way, h in zip(top, state[-len(top) :])]
