"""The functions that equations are written with, here on NumPy arrays.

A compiled back end registers its own number type with each one, so the same equations run there too.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Number: TypeAlias = Any  # an array, a SIMD vector, one GPU thread's value or a float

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
def softplus(x: Number) -> Number:
    """log(1 + exp(x))."""
    return relu(x) + log(1 + exp(-abs(x)))


def total(a: Number, b: Number) -> Number:
    return a + b


def product(a: Number, b: Number) -> Number:
    return a * b


def maximum(a: Number, b: Number) -> Number:
    return b + relu(a - b)


def minimum(a: Number, b: Number) -> Number:
    return b - relu(b - a)


def sign(x: Number) -> Number:
    return 1.0 * (x > 0) - 1.0 * (x < 0)


class Activation(NamedTuple):
    apply: Callable[[Number], Number]
    slope: Callable[[Number], Number]  # takes the output y, so the input need not be kept


ACTIVATIONS = {
    "tanh": Activation(tanh, lambda y: 1 - y * y),
    "sigmoid": Activation(sigmoid, lambda y: y * (1 - y)),
    "relu": Activation(relu, lambda y: y > 0),
}
