"""A linear map, whole or through a narrow layer: y = x W, or y = (x A) B."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense


class Projection:
    def __init__(self, backend: Backend, input_size: int, output_size: int, *, rank: int | None, bias: bool) -> None:
        self.buffers = Buffers(backend)
        self.narrow = Dense(backend, input_size, rank, bias=False) if rank else None
        self.dense = Dense(backend, rank or input_size, output_size, bias=bias)

    def parameters(self) -> dict[str, Parameter]:
        return self.dense.parameters() | (prefixed("narrow", self.narrow.parameters()) if self.narrow else {})

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        if self.narrow:
            self.narrow.initialise(rng, init)
        self.dense.initialise(rng, init)

    def forward(self, x: Array) -> Array:
        return self.dense.forward(self.narrow.forward(x) if self.narrow else x)

    def backward(self, dy: Array, dx: Array, add_dx: bool) -> None:
        if self.narrow:
            d_narrow = self.buffers.get("d_narrow", *self.narrow.y.shape)
            self.dense.backward(dy, d_narrow)
            self.narrow.backward(d_narrow, dx, add_dx=add_dx)
        else:
            self.dense.backward(dy, dx, add_dx=add_dx)
