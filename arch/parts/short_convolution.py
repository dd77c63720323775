"""A causal convolution of each channel by itself: y(t) = silu(b + Σ w(back) x(t − back)).

Rows are time × batch, so each tap reads a plain slice of them.
"""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.functions import Number, silu, silu_slope
from seqlab.arch.initialise import uniform
from seqlab.arch.parameters import Parameter


def _weighted(weights: Parts, taps: tuple[Parts, ...]) -> Number:
    return sum(weight * x for weight, (x,) in zip(weights, taps))


def _convolve(weights: Parts, *taps: Parts) -> list[Parts]:
    return [[silu(_weighted(weights, taps) + sum(weights[len(taps) :]))]]


def _back_through_silu(dy: Parts, weights: Parts, *taps: Parts) -> list[Parts]:
    bias = weights[len(taps) :]
    dz = dy[0] * silu_slope(_weighted(weights, taps) + sum(bias))
    return [[dz], [*(dz * x for (x,) in taps), *(dz for _ in bias)]]


def _back_to_input(weights: Parts, *later: Parts) -> list[Parts]:
    return [[_weighted(weights, later)]]


class ShortConvolution:
    def __init__(self, backend: Backend, channels: int, taps: int, bias: bool) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.channels = channels
        self.taps = taps
        self.weights = Parameter(1, (taps + int(bias)) * channels, is_bias=True)  # the oldest tap first, b last
        self.state_size = (taps - 1) * channels

    def parameters(self) -> dict[str, Parameter]:
        return {"weights": self.weights}

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.weights.value[:, : self.taps * self.channels] = uniform(rng, (1, self.taps * self.channels), self.taps)

    def room(self, rows: int, batch: int) -> Array:
        """Where the caller is to write x: just after the past, so that it need not be copied."""
        self.rows = rows
        self.batch = batch
        self.reach = (self.taps - 1) * batch
        self.history, self.y = (self.buffers.get(name, self.reach + rows, self.channels) for name in ("history", "y"))
        return self.history[self.reach :]

    def _slices(self, matrix: Array) -> list[Array]:
        return [matrix[tap * self.batch : tap * self.batch + self.rows] for tap in range(self.taps)]

    def forward(self, state: Array) -> Array:
        """`state` is what came before x, flat, and moves on."""
        past = state.reshape(self.reach, self.channels)
        y = self.y[: self.rows]
        self.backend.put(past, self.history[: self.reach])
        self.backend.put(self.history[self.rows :], past)
        self.backend.map_parts(_convolve, (self.weights.value, *self._slices(self.history)), (y,), self.channels)
        return y

    def backward(self, dy: Array) -> Array:
        """Return the gradient of x. None flows into the past. `dy` may lie where y did."""
        backend = self.backend
        weights = self.weights.value
        dx = self.history[self.reach :]
        inputs = dy, weights, *self._slices(self.history)
        backend.map_and_sum(_back_through_silu, inputs, (self.y[: self.rows],), self.weights.gradient, self.channels)
        backend.clear(self.y[self.rows :])
        backend.map_parts(_back_to_input, (weights, *self._slices(self.y)[::-1]), (dx,), self.channels)
        return dx
