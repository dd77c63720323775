"""Learnt arrays and their gradients."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike

from seqlab.arch.backends import CACHE_LINE, Array, Backend, Buffers
from seqlab.arch.checks import fits_in_memory, known, shaped
from seqlab.arch.functions import Number
from seqlab.errors import InputError

ALIGNMENT = CACHE_LINE // 4  # numbers; every parameter starts on a cache line


def _within(w: Number, low: Number, high: Number) -> Number:
    return w * (w >= low) * (w <= high) + low * (w < low) + high * (w > high)


class Parameter:
    """A learnt matrix. It has only a shape, and costs nothing to count, until `Parameters` gives it memory."""

    value: Array
    gradient: Array

    def __init__(self, rows: int, columns: int, is_bias: bool = False) -> None:
        self.shape = (rows, columns)
        self.size = rows * columns
        self.is_bias = is_bias
        self.matrix_shape = self.shape  # as a preconditioner sees it, if it is stored flat
        self.is_hidden = not is_bias  # a matrix between two hidden layers, not an embedding or a head
        self.limits: list[tuple[slice, float, float]] = []  # columns, and the range that they must stay in

    def __getstate__(self) -> dict[str, Any]:
        return {name: member for name, member in vars(self).items() if name not in ("value", "gradient")}


class Parameters:
    """All of a model's parameters in one flat buffer, so that clipping and the optimiser are one pass each."""

    def __init__(self, backend: Backend, named: Mapping[str, Parameter]) -> None:
        self.backend = backend
        self.named = dict(named)
        weights = [parameter for parameter in named.values() if not parameter.is_bias]
        biases = [parameter for parameter in named.values() if parameter.is_bias]
        size = _room(weights + biases)
        fits_in_memory(f"a model of {size:,} parameters", 2 * size * backend.dtype.itemsize)
        self._in_order = weights + biases
        self.values, self.gradients = backend.zeros(1, size), backend.zeros(1, size)
        self.penalised = _room(weights)  # penalties and decay act on this many leading numbers: the matrices
        self._limited = [parameter for parameter in named.values() if parameter.limits]
        self._point_at(self.values, self.gradients)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"values": self.backend.host(self.values), "gradients": self.backend.host(self.gradients)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copying makes each view an array of its own, which the optimiser would never reach. So make them anew."""
        vars(self).update(state)
        buffers = Buffers(self.backend)
        self.values = buffers.copy("values", self.values)
        self.gradients = buffers.copy("gradients", self.gradients)
        self._point_at(self.values, self.gradients)

    def keep_within_limits(self) -> None:
        """Clipping the weight, rather than its value inside an equation, leaves it a gradient to come back by."""
        for parameter in self._limited:
            for columns, low, high in parameter.limits:
                self.backend.map(_within, (parameter.value[:, columns],), (parameter.value[:, columns],), low, high)

    def matrices(self) -> list[Parameter]:
        """The parameters with more than one row and more than one column."""
        return [parameter for parameter in self._in_order if not parameter.is_bias and min(parameter.matrix_shape) > 1]

    def matrix_in(self, flat: Array, parameter: Parameter) -> Array:
        """A parameter's part of an array that is laid out like `values`."""
        at = _room(self._in_order[: self._in_order.index(parameter)])
        return flat[0, at : at + parameter.size].reshape(parameter.matrix_shape)

    def _point_at(self, values: Array, gradients: Array) -> None:
        at = 0
        for parameter in self._in_order:
            parameter.value = values[0, at : at + parameter.size].reshape(parameter.shape)
            parameter.gradient = gradients[0, at : at + parameter.size].reshape(parameter.shape)
            at += _room([parameter])

    @contextmanager
    def on_host(self) -> Iterator[None]:
        """Meanwhile every parameter is a NumPy array, to read or to set, whatever the back end."""
        if self.backend.on_host:
            yield
            return
        values = self.backend.host(self.values)
        self._point_at(values, self.backend.host(self.gradients))
        try:
            yield
            self.backend.put(values, self.values)
        finally:
            self._point_at(self.values, self.gradients)

    def copy_out(self) -> dict[str, Array]:
        with self.on_host():
            return {name: parameter.value.copy() for name, parameter in self.named.items()}

    def load(self, values: Mapping[str, ArrayLike]) -> None:
        checked = matching(values, {name: parameter.shape for name, parameter in self.named.items()})
        with self.on_host():
            for name, array in checked.items():
                self.named[name].value[...] = array
        self.keep_within_limits()


def matching(values: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """`values` as arrays, having checked that they have exactly these names and shapes."""
    for name in values:
        known(name, shapes, "weight")
    if missing := [name for name in shapes if name not in values]:
        raise InputError(f"the weights lack {', '.join(missing)}")
    return {name: shaped(name, values[name], **dict(zip(("rows", "columns"), shapes[name]))) for name in shapes}


def prefixed[Value](prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}.{name}": value for name, value in named.items()}


def unprefixed[Value](prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """The entries whose names have the prefix, with that taken off."""
    return {name.removeprefix(f"{prefix}."): value for name, value in named.items() if name.startswith(f"{prefix}.")}


def _room(parameters: Iterable[Parameter]) -> int:
    return sum(math.ceil(parameter.size / ALIGNMENT) * ALIGNMENT for parameter in parameters)
