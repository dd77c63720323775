"""Checks on what callers pass in. The kernels check nothing, so everything is refused here first."""

import difflib
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike, NDArray

from seqlab.errors import InputError

# Asking the system for its free memory takes longer than a small layer does.
ALWAYS_FITS = 64 * 2**20


def known(name: str, choices: Collection[str], what: str) -> str:
    """Return `name` if it is one of `choices`, and otherwise suggest the nearest."""
    if name in choices:
        return name
    typed = str(name).lower()
    same_letters = [choice for choice in choices if sorted(choice) == sorted(typed)]
    nearest = same_letters or difflib.get_close_matches(typed, list(choices), n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    raise InputError(f"unknown {what} {name!r}; {hint}")


def positive(**sizes: Any) -> None:
    for name, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {size!r}")


def shaped(name: str, values: ArrayLike, /, **axes: int | None) -> NDArray[Any]:
    """Return `values` as an array of real numbers with the named axes. None allows any size but 0."""
    return of_shape(name, np.asarray(values), axes, tuple(axes.values()))


def of_shape(name: str, array: NDArray[Any], axes: Collection[str], sizes: tuple[int | None, ...]) -> NDArray[Any]:
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.shape == sizes:
        return array
    if array.ndim == len(sizes):
        for size, wanted in zip(array.shape, sizes):
            if size == 0 if wanted is None else size != wanted:
                break
        else:
            return array
    expected = ", ".join(f"{axis}≥1" if size is None else f"{axis}={size}" for axis, size in zip(axes, sizes))
    raise InputError(f"{name} has shape {array.shape}; expected ({expected})")


def within(name: str, values: NDArray[Any], largest: int) -> NDArray[np.intp]:
    """Return `values` as indices, having checked that each is a whole number from 0 to `largest`."""
    if values.dtype.kind not in "iu":
        raise InputError(f"a {name} must be a whole number, not {values.dtype}")
    indices = np.ascontiguousarray(values, np.intp)
    unsigned = indices.view(np.uintp).ravel()  # a negative number becomes a huge one, so one pass finds both faults
    if values.size and unsigned[worst := unsigned.argmax()] > largest:
        raise InputError(f"{name} {values.flat[worst]} is out of range; expected 0 to {largest}")
    return indices


def sequence_lengths(lengths: ArrayLike | None, steps: int, batch: int) -> NDArray[np.intp] | None:
    return None if lengths is None else within("length", shaped("lengths", lengths, batch=batch), steps).copy()


def fits_in_memory(what: str, needed: int) -> None:
    if needed > ALWAYS_FITS and needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            "use a smaller length, batch or hidden size"
        )
