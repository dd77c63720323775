"""A stack of recurrent layers as a model's body."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Body, Layout
from seqlab.arch.bodies.segments import RECOMPUTE_ABOVE, SegmentedStack
from seqlab.arch.bodies.stack import RecurrentStack
from seqlab.arch.cells import Cell
from seqlab.arch.parameters import Parameter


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
        self.backend = backend
        self.buffers = Buffers(backend)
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

    def repeats_after(self, layout: Layout) -> int | None:
        return 0 if self.segments.segment_steps(layout.steps, layout.batch) == layout.steps else None

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.layout = layout
        answers = layout.batch if layout.last else len(x if layout.rows is None else layout.rows)
        features = self.buffers.get("features", answers, self.output_size)
        self.segments.forward(x, layout.lengths, state, None if layout.last else features, layout.rows, rng)
        if layout.last:
            for half, h in self._final_outputs(features, state):
                self.backend.put(h, half)
        return features

    def backward(self, d_features: Array, dx: Array | None) -> None:
        d_state = self.buffers.zeros("d_state", *self.state_shape(self.layout.batch))
        if self.layout.last:
            for half, dh in self._final_outputs(d_features, d_state):
                self.backend.put(half, dh)
        self.segments.backward(None if self.layout.last else d_features, d_state, dx)

    def _final_outputs(self, features: Array, state: Array) -> list[tuple[Array, Array]]:
        """Pair each half of `features` with its direction's own final h: the reverse one ends at the first token."""
        top = self.stack.layers[-1]
        return [(features[:, way.columns], h[:, : self.stack.hidden_size]) for way, h in zip(top, state[-len(top) :])]
