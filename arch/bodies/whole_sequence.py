"""The base of bodies that work out features at every step, and hand on those where an answer is due."""

from abc import abstractmethod

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Body, Layout


class WholeSequenceBody(Body):
    def __init__(self, backend: Backend, output_size: int) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.output_size = output_size

    @abstractmethod
    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array: ...

    @abstractmethod
    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        """`dy` is overwritten."""

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.layout = layout
        self.rows = np.maximum(layout.last_rows(), 0) if layout.last else layout.rows
        y = self.every_step(x, layout, state, rng)
        if self.rows is None:
            return y
        features = self.buffers.get("features", len(self.rows), self.output_size)
        self.backend.gather(y, self.rows, features)
        return features

    def backward(self, d_features: Array, dx: Array | None) -> None:
        dy = d_features
        if self.rows is not None:
            dy = self.buffers.zeros("dy", self.layout.steps * self.layout.batch, self.output_size)
            self.backend.scatter_add(d_features, self.rows, dy)
        self.every_step_back(dy, dx)
