"""Weight normalisation (Salimans and Kingma, 2016): each column of W is a learnt length times a direction, V / ‖V‖."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.functions import Number, product, sqrt
from seqlab.arch.parameters import Parameter


def _weights(V: Number, square: Number, length: Number) -> Number:
    return V * length / sqrt(square)


def _length_back(along: Number, square: Number) -> Number:
    return along / sqrt(square)


def _direction_back(dW: Number, V: Number, along: Number, square: Number, length: Number) -> Number:
    """Stretching a column of V changes nothing, so its gradient has no part along it."""
    return (dW - V * along / square) * length / sqrt(square)


class WeightNorm:
    def __init__(self, backend: Backend, V: Parameter) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.V = V
        self.length = Parameter(1, V.shape[1], is_bias=True)

    def initialise(self) -> None:
        """W starts as V."""
        self.length.value[...] = np.linalg.norm(self.V.value, axis=0)

    def _column_products(self, other: Array, name: str) -> Array:
        terms = self.buffers.get("terms", *other.shape)
        sums = self.buffers.get(name, *self.length.shape)
        self.backend.map(product, (self.V.value, other), (terms,))
        self.backend.matmul(self.buffers.ones(len(terms)), terms, sums)
        return sums

    def forward(self) -> Array:
        self.square = self._column_products(self.V.value, "square")
        W = self.buffers.get("W", *self.V.shape)
        self.backend.map(_weights, (self.V.value, self.square, self.length.value), (W,))
        return W

    def backward(self) -> None:
        """`V.gradient` holds the gradient of W, and becomes that of V."""
        V, gradient = self.V.value, self.V.gradient
        along = self._column_products(gradient, "along")
        self.backend.map(_length_back, (along, self.square), (self.length.gradient,))
        self.backend.map(_direction_back, (gradient, V, along, self.square, self.length.value), (gradient,))
