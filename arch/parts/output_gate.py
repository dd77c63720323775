"""A gate on a mixer's output, which the block's input opens: y = h × φ(x W)."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.functions import sigmoid, silu, silu_slope
from seqlab.arch.parameters import Parameter
from seqlab.arch.parts.projection import Projection

CURVES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "silu": (silu, silu_slope),
    "sigmoid": (sigmoid, lambda g: sigmoid(g) * (1 - sigmoid(g))),
}


@cache
def _equations(curve: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    apply, slope = CURVES[curve]
    return lambda h, g: h * apply(g), lambda dy, h, g: (dy * apply(g), dy * h * slope(g))


class OutputGate:
    def __init__(
        self, backend: Backend, input_size: int, size: int, curve: str, *, rank: int | None, bias: bool
    ) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.curve = curve
        self.projection = Projection(backend, input_size, size, rank=rank, bias=bias)

    def parameters(self) -> dict[str, Parameter]:
        return self.projection.parameters()

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.projection.initialise(rng, init)

    def open(self, x: Array) -> None:
        self.g = self.projection.forward(x)

    def forward(self, h: Array) -> Array:
        self.h = h
        y = self.buffers.get("y", *h.shape)
        self.backend.map(_equations(self.curve)[0], (h, self.g), (y,))
        return y

    def backward(self, dy: Array) -> None:
        """`dy` becomes the gradient of h."""
        self.backend.map(_equations(self.curve)[1], (dy, self.h, self.g), (dy, self.g))

    def open_back(self, dx: Array) -> None:
        """After `backward`, add the gate's share to `dx`."""
        self.projection.backward(self.g, dx, add_dx=True)
