"""A layer between the state and the output, as in the DOT(S)-RNN of Pascanu, Gulcehre, Cho and Bengio (2014)."""

import numpy as np

from seqlab.arch.backends import Array, Backend
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.cells.deep_transition import DeepTransitionCell
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense


class DeepTransitionBody(RecurrentBody):
    def __init__(
        self, backend: Backend, input_size: int, hidden_size: int, activation: str = "tanh", deep_output: bool = False
    ) -> None:
        super().__init__(backend, DeepTransitionCell(activation), input_size, hidden_size)
        self.output = Dense(backend, hidden_size, hidden_size, "relu") if deep_output else None

    def parameters(self) -> dict[str, Parameter]:
        return super().parameters() | (prefixed("output", self.output.parameters()) if self.output else {})

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        super().initialise(rng, init, horizon)
        if self.output:
            self.output.initialise(rng)

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        return super().numbers_held(steps, batch, answers) + 2 * answers * self.output_size

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        features = super().forward(x, layout, state, rng)
        return self.output.forward(features) if self.output else features

    def backward(self, d_features: Array, dx: Array | None) -> None:
        if self.output:
            d_output = d_features
            d_features = self.buffers.get("d_states", *d_features.shape)
            self.output.backward(d_output, d_features)
        super().backward(d_features, dx)
