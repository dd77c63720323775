"""A learnt share of a mixer's convolved input, added to its output: y = h + weight × skip (Beck et al., 2024)."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.functions import Number
from seqlab.arch.parameters import Parameter


def _add(h: Number, weight: Number, skip: Number) -> Number:
    return h + weight * skip


def _back(dy: Parts, weight: Parts, skip: Parts) -> list[Parts]:
    return [[dy[0] * weight[0]], [dy[0] * skip[0]]]


class Skip:
    def __init__(self, backend: Backend, size: int) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.weight = Parameter(1, size, is_bias=True)

    def parameters(self) -> dict[str, Parameter]:
        return {"weight": self.weight}

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.weight.value[...] = 1

    def forward(self, h: Array, skip: Array) -> None:
        """`h` becomes y."""
        self.skip = skip
        self.backend.map(_add, (h, self.weight.value, skip), (h,))

    def backward(self, dy: Array) -> Array:
        """Return the gradient of `skip`. That of h is `dy` itself."""
        d_skip = self.buffers.get("d_skip", *dy.shape)
        operands = dy, self.weight.value, self.skip
        self.backend.map_and_sum(_back, operands, (d_skip,), self.weight.gradient, dy.shape[1])
        return d_skip
