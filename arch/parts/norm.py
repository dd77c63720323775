"""Layer normalisation (Ba, Kiros and Hinton, 2016): y = gain × (x − mean) / deviation + bias, along each row."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.functions import Number, sqrt
from seqlab.arch.parameters import Parameter

EPSILON = 1e-5


def _share(x: Number, per_unit: Number) -> Number:
    return x * per_unit


def _variance(x: Number, mean: Number, per_unit: Number) -> Number:
    return (x - mean) * (x - mean) * per_unit


def _normalise(x: Number, mean: Number, variance: Number, gain: Number, bias: Number) -> tuple[Number, Number]:
    unit = (x - mean) / sqrt(variance + EPSILON)
    return unit, _affine(unit, gain, bias)


def _pulls(dy: Number, gain: Number, unit: Number, per_unit: Number) -> tuple[Number, Number]:
    return dy * gain * per_unit, dy * gain * unit * per_unit


def _back(*operands: Parts) -> list[Parts]:
    """Shifting or stretching a row changes nothing, so the gradient has no part along either."""
    dx, dy, gain, unit, variance, shift, stretch = (part for (part,) in operands)
    return [[dx + (dy * gain - shift - unit * stretch) / sqrt(variance + EPSILON)], [dy * unit, dy]]


def _affine(unit: Number, gain: Number, bias: Number) -> Number:
    return gain * unit + bias


class LayerNorm:
    """Norms that are given one `scratch` share the memory of their outputs."""

    def __init__(self, backend: Backend, size: int, scratch: Buffers | None = None) -> None:
        self.backend, self.buffers, self.size = backend, Buffers(backend), size
        self.scratch = scratch or self.buffers
        self.gain, self.bias = Parameter(1, size, is_bias=True), Parameter(1, size, is_bias=True)

    def parameters(self) -> dict[str, Parameter]:
        return {"gain": self.gain, "bias": self.bias}

    def initialise(self, rng: np.random.Generator) -> None:
        self.gain.value[...] = 1

    def forward(self, x: Array) -> Array:
        mean, self.variance = (self.buffers.get(name, len(x), 1) for name in ("mean", "variance"))
        self.unit, y = self.buffers.get("unit", *x.shape), self.scratch.get("normed", *x.shape)
        self.backend.row_sums(_share, (x,), (mean,), 1 / self.size)
        self.backend.row_sums(_variance, (x, mean), (self.variance,), 1 / self.size)
        self.backend.map(_normalise, (x, mean, self.variance, self.gain.value, self.bias.value), (self.unit, y))
        return y

    def restore_output(self) -> None:
        y = self.scratch.get("normed", *self.unit.shape)
        self.backend.map(_affine, (self.unit, self.gain.value, self.bias.value), (y,))

    def backward(self, dy: Array, dx: Array) -> None:
        """Add to `dx`, which is the residual stream's gradient."""
        backend, gain, sums = self.backend, self.gain.value, self.buffers.get("sums", 1, 2 * self.size)
        shift, stretch = (self.buffers.get(name, len(dy), 1) for name in ("mean", "stretch"))
        backend.row_sums(_pulls, (dy, gain, self.unit), (shift, stretch), 1 / self.size)
        backend.map_and_sum(_back, (dx, dy, gain, self.unit, self.variance, shift, stretch), (dx,), sums, self.size)
        self.gain.gradient[...], self.bias.gradient[...] = sums[:, : self.size], sums[:, self.size :]


def _square(x: Number, per_unit: Number) -> Number:
    return x * x * per_unit


def _rescale(x: Number, square: Number, gain: Number) -> Number:
    return gain * x * (1 / sqrt(square + EPSILON))


def _stretch(dy: Number, gain: Number, x: Number, per_unit: Number) -> Number:
    return dy * gain * x * per_unit


def _rescale_back(*operands: Parts) -> list[Parts]:
    dy, gain, x, square, stretch = (part for (part,) in operands)
    scale = 1 / sqrt(square + EPSILON)
    return [[(dy * gain - x * (stretch * scale * scale)) * scale], [dy * x * scale]]


class RMSNorm:
    """y = gain × x / √mean(x²) (Zhang and Sennrich, 2019), for each `size` columns of a contiguous matrix."""

    def __init__(self, backend: Backend, size: int) -> None:
        self.backend, self.buffers, self.size = backend, Buffers(backend), size
        self.gain = Parameter(1, size, is_bias=True)

    def parameters(self) -> dict[str, Parameter]:
        return {"gain": self.gain}

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.gain.value[...] = 1

    def forward(self, x: Array) -> Array:
        self.x, y = x.reshape(-1, self.size), self.buffers.get("y", *x.shape)
        self.square = self.buffers.get("square", len(self.x), 1)
        self.backend.row_sums(_square, (self.x,), (self.square,), 1 / self.size)
        self.backend.map(_rescale, (self.x, self.square, self.gain.value), (y.reshape(self.x.shape),))
        return y

    def backward(self, dy: Array) -> None:
        """`dy` becomes the gradient of x."""
        dy, gain, stretch = dy.reshape(self.x.shape), self.gain.value, self.buffers.get("stretch", len(self.x), 1)
        self.backend.row_sums(_stretch, (dy, gain, self.x), (stretch,), 1 / self.size)
        operands = dy, gain, self.x, self.square, stretch
        self.backend.map_and_sum(_rescale_back, operands, (dy,), self.gain.gradient, self.size)
