"""Layer normalisation (Ba, Kiros and Hinton, 2016): y = gain × (x − mean) / deviation + bias, along each row."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.functions import Number, sqrt
from seqlab.arch.parameters import Parameter

EPSILON = 1e-5


def _share(x: Number, per_unit: Number) -> Number:
    return x * per_unit


def _variance(x: Number, mean: Number, per_unit: Number) -> Number:
    return (x - mean) * (x - mean) * per_unit


def _normalise(x: Number, mean: Number, variance: Number, gain: Number, bias: Number) -> tuple[Number, Number]:
    unit = (x - mean) / sqrt(variance + EPSILON)
    return unit, gain * unit + bias


def _pulls(dy: Number, gain: Number, unit: Number, per_unit: Number) -> tuple[Number, Number]:
    return dy * gain * per_unit, dy * gain * unit * per_unit


def _back(
    dx: Number, dy: Number, gain: Number, unit: Number, variance: Number, shift: Number, stretch: Number
) -> Number:
    """Shifting or stretching a row changes nothing, so the gradient has no part along either."""
    return dx + (dy * gain - shift - unit * stretch) / sqrt(variance + EPSILON), dy * unit


class LayerNorm:
    def __init__(self, backend: Backend, size: int) -> None:
        self.backend, self.buffers, self.size = backend, Buffers(backend), size
        self.gain, self.bias = Parameter(1, size, is_bias=True), Parameter(1, size, is_bias=True)

    def parameters(self) -> dict[str, Parameter]:
        return {"gain": self.gain, "bias": self.bias}

    def initialise(self, rng: np.random.Generator) -> None:
        self.gain.value[...] = 1

    def forward(self, x: Array) -> Array:
        mean, self.variance = (self.buffers.get(name, len(x), 1) for name in ("mean", "variance"))
        self.unit, y = (self.buffers.get(name, *x.shape) for name in ("unit", "y"))
        self.backend.row_sums(_share, (x,), (mean,), 1 / self.size)
        self.backend.row_sums(_variance, (x, mean), (self.variance,), 1 / self.size)
        self.backend.map(_normalise, (x, mean, self.variance, self.gain.value, self.bias.value), (self.unit, y))
        return y

    def backward(self, dy: Array, dx: Array) -> None:
        """Add to `dx`, which is the residual stream's gradient."""
        backend, gain, ones = self.backend, self.gain.value, self.buffers.ones(len(dy))
        shift, stretch = (self.buffers.get(name, len(dy), 1) for name in ("mean", "stretch"))
        backend.row_sums(_pulls, (dy, gain, self.unit), (shift, stretch), 1 / self.size)
        backend.map(_back, (dx, dy, gain, self.unit, self.variance, shift, stretch), (dx, self.unit))
        backend.matmul(ones, self.unit, self.gain.gradient)
        backend.matmul(ones, dy, self.bias.gradient)
