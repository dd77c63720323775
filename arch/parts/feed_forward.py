"""A residual block's FFNN.

    swiglu  y = (silu(x G) × x U) W     (Shazeer, 2020)
    relu    y = relu(x U) W

Its hidden layer is the widest thing in a block. A large one is worked out for some rows at a time, and again on the
way back, which keeps it in the cache and out of the memory that training holds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.functions import relu, silu, silu_slope
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense

# How much of the hidden layer is worked out at a time.
HOST_NUMBERS = 2**19
GPU_NUMBERS = 2**26
FEWEST_ROWS = 512


def _swiglu(z: Parts) -> list[Parts]:
    gate, value = z
    return [[silu(gate) * value]]


def _swiglu_back(z: Parts, d_hidden: Parts) -> list[Parts]:
    (gate, value), (d,) = z, d_hidden
    return [[d * value * silu_slope(gate), d * silu(gate)], *_swiglu(z)]


def _relu(z: Parts) -> list[Parts]:
    return [[relu(z[0])]]


def _relu_back(z: Parts, d_hidden: Parts) -> list[Parts]:
    return [[d_hidden[0] * (z[0] > 0)], *_relu(z)]


class Kind(NamedTuple):
    matrices: int  # that lead to the hidden layer
    activate: Callable[..., list[Parts]]
    back: Callable[..., list[Parts]]  # gives the gradient of z, and the hidden layer again


FEED_FORWARDS = {"swiglu": Kind(2, _swiglu, _swiglu_back), "relu": Kind(1, _relu, _relu_back)}


class FeedForward:
    """Either kind has as many weights as a ReLU network that is `widening` times as wide as the block."""

    def __init__(self, backend: Backend, width: int, scratch: Buffers, *, kind: str, widening: int, bias: bool) -> None:
        self.backend = backend
        self.kind = FEED_FORWARDS[kind]
        self.scratch = scratch
        self.wide = round(2 * widening * width / (self.kind.matrices + 1))
        self.widen = Dense(backend, width, self.kind.matrices * self.wide, bias=bias)
        self.narrow = Dense(backend, self.wide, width, bias=bias)
        numbers = HOST_NUMBERS if backend.on_host else GPU_NUMBERS
        self.rows_at_once = max(FEWEST_ROWS, numbers // ((self.kind.matrices + 1) * self.wide))

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("widen", self.widen.parameters()) | prefixed("narrow", self.narrow.parameters())

    def initialise(self, rng: np.random.Generator, init: str, output_scale: float) -> None:
        self.widen.initialise(rng, init)
        self.narrow.initialise(rng, init, output_scale)

    def _widened(self, x: Array) -> Array:
        kept = len(self.blocks) == 1
        return self.widen.forward(x, out=None if kept else self.scratch.get("z", len(x), self.widen.W.shape[1]))

    def forward(self, x: Array, y: Array) -> Array:
        self.x = x
        count = -(-len(x) // self.rows_at_once)
        self.blocks = [slice(len(x) * n // count, len(x) * (n + 1) // count) for n in range(count)]
        for rows in self.blocks:
            z = self._widened(x[rows])
            hidden = self.scratch.get("wide", len(z), self.wide)
            self.backend.map_parts(self.kind.activate, (z,), (hidden,), self.wide)
            self.narrow.forward(hidden, out=y[rows])
        return y

    def backward(self, dy: Array, dx: Array) -> None:
        for rows in self.blocks:
            z = self._widened(self.x[rows]) if len(self.blocks) > 1 else self.widen.y
            self.narrow.x = hidden = self.scratch.get("wide", len(z), self.wide)
            self.backend.matmul(dy[rows], self.narrow.weights.T, hidden)  # for now, the hidden layer's gradient
            self.backend.map_parts(self.kind.back, (z, hidden), (z, hidden), self.wide)
            self.narrow.backward(dy[rows], None, add=rows.start > 0)
            self.widen.backward(z, dx[rows], add=rows.start > 0)
