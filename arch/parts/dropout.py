"""Dropout (Srivastava et al., 2014): in training, zero each value with some probability and scale up the rest."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.functions import Number
from seqlab.errors import InputError


def _drop(x: Number, draw: Number, rate: Number, scale: Number) -> Number:
    return x * (draw >= rate) * scale


class Dropout:
    def __init__(self, backend: Backend, rate: float) -> None:
        if not 0 <= rate < 1:
            raise InputError(f"dropout must be at least 0 and below 1, not {rate!r}")
        self.backend = backend
        self.rate = rate
        self.buffers = Buffers(backend)
        self.draws: Array | None = None

    def forward(self, x: Array, rng: np.random.Generator | None) -> Array:
        """Without `rng`, the model is not training and `x` passes unchanged."""
        self.draws = None
        if rng is not None and self.rate:
            self.draws = self.buffers.get("draws", *x.shape)
            self.backend.noise(int(rng.integers(2**32)), self.draws)
        return self._mask(x, "y")

    def backward(self, dy: Array) -> Array:
        return self._mask(dy, "dx")

    def _mask(self, values: Array, buffer: str) -> Array:
        if self.draws is None:
            return values
        out = self.buffers.get(buffer, *values.shape)
        self.backend.map(_drop, (values, self.draws), (out,), self.rate, 1 / (1 - self.rate))
        return out
