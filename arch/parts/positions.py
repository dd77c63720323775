"""Attention cannot tell the order of what it reads, unless the order is written into it."""

from functools import cache

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.cells.cell import Parts


@cache
def _frequencies(count: int) -> Array:
    return 10_000.0 ** (-np.arange(count) / count)


class Waves:
    """Cosines and then sines of each step's position, with wavelengths from 2π to nearly 20,000π.

    With `period`, the positions start again after so many steps.
    """

    def __init__(self, backend: Backend, steps: int, size: int, period: int | None = None) -> None:
        self.backend, self.size, self.period = backend, size, period
        self.steps = np.arange(steps)[:, None]
        self.frequencies = _frequencies(-(-size // 2))
        self.table = np.empty((steps, 2 * len(self.frequencies)), backend.dtype)
        self.cosines, self.sines = np.hsplit(self.table, 2)

    def seek(self, read: int) -> None:
        positions = self.steps + read
        angles = (positions % self.period if self.period else positions) * self.frequencies
        self.cosines[...] = np.cos(angles)
        self.sines[...] = np.sin(angles)

    def rows(self, copies: int, scratch: Buffers) -> Array:
        """(steps × copies, size)."""
        rows = scratch.get("waves", len(self.table) * copies, self.size)
        self.backend.gather(scratch.copy("table", self.table[:, : self.size]), self.steps.repeat(copies), rows)
        return rows


def rotate(halves: Parts, wave: Parts) -> list[Parts]:
    """Rotary positions (Su et al., 2021): turn each pair by its position, so q · k depends on distance alone.

    `halves` are those of a query and then those of a key.
    """
    cos, sin = wave
    rotated = []
    for a, b in zip(halves[::2], halves[1::2]):
        rotated += [a * cos - b * sin, a * sin + b * cos]
    return [rotated]


def rotate_back(halves: Parts, wave: Parts) -> list[Parts]:
    return rotate(halves, (wave[0], -wave[1]))
