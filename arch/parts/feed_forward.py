"""A residual block's FFNN: y = relu(x W₁ + b₁) W₂ + b₂.

Its hidden layer is the widest thing in a block. A large one is worked out for some rows at a time, and again on the
way back, which keeps it in the cache and out of the memory that training holds.
"""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense

HOST_NUMBERS, GPU_NUMBERS, FEWEST_ROWS = 2**18, 2**26, 512  # of the hidden layer, at a time


class FeedForward:
    def __init__(self, backend: Backend, width: int, wide: int, scratch: Buffers) -> None:
        self.widen, self.narrow = Dense(backend, width, wide, "relu"), Dense(backend, wide, width)
        self.wide, self.scratch = wide, scratch
        self.rows_at_once = max(FEWEST_ROWS, (HOST_NUMBERS if backend.on_host else GPU_NUMBERS) // wide)

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("widen", self.widen.parameters()) | prefixed("narrow", self.narrow.parameters())

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.widen.initialise(rng, init)
        self.narrow.initialise(rng, init)

    def _hidden(self, x: Array) -> Array:
        kept = len(self.blocks) == 1
        return self.widen.forward(x, out=None if kept else self.scratch.get("hidden", len(x), self.wide))

    def forward(self, x: Array, y: Array) -> Array:
        self.x, count = x, -(-len(x) // self.rows_at_once)
        self.blocks = [slice(len(x) * n // count, len(x) * (n + 1) // count) for n in range(count)]
        for rows in self.blocks:
            self.narrow.forward(self._hidden(x[rows]), out=y[rows])
        return y

    def backward(self, dy: Array, dx: Array) -> None:
        for rows in self.blocks:
            if len(self.blocks) > 1:
                self.narrow.x = self._hidden(self.x[rows])
            d_hidden = self.scratch.get("d_wide", rows.stop - rows.start, self.wide)
            self.narrow.backward(dy[rows], d_hidden, add=rows.start > 0)
            self.widen.backward(d_hidden, dx[rows], add=rows.start > 0)
