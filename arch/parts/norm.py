"""Normalisation along each row.

RMSNorm    y = gain × x / √mean(x²)                  (Zhang and Sennrich, 2019)
LayerNorm  the same on x − mean(x), plus a bias      (Ba, Kiros and Hinton, 2016)
"""

from collections.abc import Callable
from functools import cache

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts
from seqlab.arch.functions import Number, product, sqrt, total
from seqlab.arch.parameters import Parameter

EPSILON = 1e-5


def _centre(x: Number, mean: Number) -> Number:
    return x - mean


def _square(x: Number, per_unit: Number) -> Number:
    return x * x * per_unit


def _normalise(x: Number, square: Number, gain: Number) -> tuple[Number, Number]:
    unit = x * (1 / sqrt(square + EPSILON))
    return unit, gain * unit


def _shift(dy: Number, gain: Number, per_unit: Number) -> Number:
    return dy * gain * per_unit


def _stretch(dy: Number, gain: Number, unit: Number, per_unit: Number) -> Number:
    return dy * gain * unit * per_unit


@cache
def _back(add: bool) -> Callable[..., list[Parts]]:
    def back(*operands: Parts) -> list[Parts]:
        """Stretching a row changes nothing, nor does shifting a centred one. So dx has no part along either."""
        so_far, dy, gain, unit, square, shift, stretch = (part for (part,) in operands)
        dx = (dy * gain - shift - unit * stretch) * (1 / sqrt(square + EPSILON))
        return [[so_far + dx if add else dx], [dy * unit]]

    return back


class Norm:
    def __init__(self, backend: Backend, size: int, *, centred: bool = False, bias: bool = False) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.size = size
        self.centred = centred
        self.gain = Parameter(1, size, is_bias=True)
        self.bias = Parameter(1, size, is_bias=True) if bias else None

    def parameters(self) -> dict[str, Parameter]:
        return {"gain": self.gain, "bias": self.bias} if self.bias else {"gain": self.gain}

    def initialise(self) -> None:
        self.gain.value[...] = 1

    def forward(self, x: Array, y: Array, overwrite: bool = False) -> Array:
        """Write `y` and return it. With `overwrite`, x's memory keeps what the way back needs."""
        backend = self.backend
        self.unit = x if overwrite else self.buffers.get("unit", *x.shape)
        self.y = y
        self.square = self.buffers.get("square", len(x), 1)
        if self.centred:
            mean = self.buffers.get("mean", len(x), 1)
            backend.row_sums(product, (x,), (mean,), 1 / self.size)
            backend.map(_centre, (x, mean), (self.unit,))
            x = self.unit
        backend.row_sums(_square, (x,), (self.square,), 1 / self.size)
        backend.map(_normalise, (x, self.square, self.gain.value), (self.unit, y))
        if self.bias:
            backend.map(total, (y, self.bias.value), (y,))
        return y

    def restore_output(self) -> None:
        """Write `y` again, since other norms may share its memory."""
        self.backend.map(product, (self.unit, self.gain.value), (self.y,))
        if self.bias:
            self.backend.map(total, (self.y, self.bias.value), (self.y,))

    def backward(self, dy: Array, dx: Array, add: bool = False) -> None:
        """Write `dx` or add to it. It may be `dy` itself."""
        backend = self.backend
        gain = self.gain.value
        if self.bias:
            backend.matmul(self.buffers.ones(len(dy)), dy, self.bias.gradient)
        stretch = self.buffers.get("stretch", len(dy), 1)
        backend.row_sums(_stretch, (dy, gain, self.unit), (stretch,), 1 / self.size)
        if self.centred:
            shift = self.buffers.get("mean", len(dy), 1)
            backend.row_sums(_shift, (dy, gain), (shift,), 1 / self.size)
        else:
            shift = self.buffers.zeros("mean", 1, 1)
        operands = dx, dy, gain, self.unit, self.square, shift, stretch
        backend.map_and_sum(_back(add), operands, (dx,), self.gain.gradient, self.size)
