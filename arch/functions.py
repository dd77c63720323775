"""The functions that equations are written with, here on NumPy arrays.

A compiled back end registers its own number type with each one, so the same equations run there too.
"""

from collections.abc import Callable
from functools import singledispatch
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

type Number = Any  # an array, a SIMD vector, one GPU thread's value or a float

NO_BRANCHES = "an equation cannot branch on a value; multiply by a comparison instead, as in (x > 0) * y"


@singledispatch
def sigmoid(x: Number) -> Number:
    """1 / (1 + exp(−x))."""
    return np.exp(-softplus(-x))  # the plain form overflows far below zero


@singledispatch
def tanh(x: Number) -> Number:
    return np.tanh(x)


@singledispatch
def relu(x: Number) -> Number:
    return np.maximum(x, 0)


@singledispatch
def exp(x: Number) -> Number:
    return np.exp(x)


@singledispatch
def log(x: Number) -> Number:
    return np.log(x)


@singledispatch
def sqrt(x: Number) -> Number:
    return np.sqrt(x)


@singledispatch
def sin(x: Number) -> Number:
    return np.sin(x)


@singledispatch
def cos(x: Number) -> Number:
    return np.cos(x)


@singledispatch
def softplus(x: Number) -> Number:
    """log(1 + exp(x))."""
    return np.logaddexp(0, x)


def silu(x: Number) -> Number:
    return x * sigmoid(x)


def silu_slope(x: Number) -> Number:
    s = sigmoid(x)
    return s * (1 + x * (1 - s))


@singledispatch
def mean(x: Number) -> Number:
    """Over a layer's units."""
    return np.mean(x, axis=-1, keepdims=True)


def layer_norm(x: Number, epsilon: float = 1e-5) -> Number:
    """With mean 0 and variance 1 over a layer's units (Ba, Kiros and Hinton, 2016)."""
    centred = x - mean(x)
    return centred / sqrt(mean(centred * centred) + epsilon)


@singledispatch
def sum_keys(x: Number) -> Number:
    """The sum along a head's keys. Arrays end in the axes (keys, values)."""
    return np.sum(x, axis=-2, keepdims=True)


@singledispatch
def spread(x: Number) -> Number:
    """The same value for every key. Broadcasting does that, but the way back must know: its gradient is a sum."""
    return x


def identity(x: Number) -> Number:
    return x


def total(a: Number, b: Number) -> Number:
    return a + b


def product(a: Number, b: Number) -> Number:
    return a * b


@singledispatch
def maximum(a: Number, b: Number) -> Number:
    if isinstance(a, Real) and not isinstance(b, Real | np.ndarray):
        return maximum(b, a)  # a back end's number is recognised only as the first argument
    return np.maximum(a, b)


def minimum(a: Number, b: Number) -> Number:
    return -maximum(-a, -b)


def sign(x: Number) -> Number:
    return 1.0 * (x > 0) - 1.0 * (x < 0)


class Activation(NamedTuple):
    apply: Callable[[Number], Number]
    slope: Callable[[Number], Number]  # takes the output y, so the input need not be kept


def tanh_slope(y: Number) -> Number:
    return 1 - y * y


def sigmoid_slope(y: Number) -> Number:
    return y * (1 - y)


def relu_slope(y: Number) -> Number:
    return y > 0


ACTIVATIONS = {
    "tanh": Activation(tanh, tanh_slope),
    "sigmoid": Activation(sigmoid, sigmoid_slope),
    "relu": Activation(relu, relu_slope),
}
