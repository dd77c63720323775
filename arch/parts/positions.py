"""Attention cannot tell the order of what it reads, unless the order is written into it."""

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.cells.cell import Parts

POSITIONS = ("rotary", "sinusoidal", "none")


def waves(positions: Array, size: int) -> Array:
    """(positions, size): cosines and then sines, with wavelengths from 2π to nearly 20,000π."""
    half = -(-size // 2)
    angles = positions[:, None] * 10_000.0 ** (-np.arange(half) / half)
    return np.hstack([np.cos(angles), np.sin(angles)])[:, :size]


def rotate(halves: Parts, wave: Parts) -> list[Parts]:
    """Rotary positions (Su et al., 2021): turn each pair by its position, so q · k depends on distance alone."""
    (a, b), (cos, sin) = halves, wave
    return [[a * cos - b * sin, a * sin + b * cos]]


def rotate_back(halves: Parts, wave: Parts) -> list[Parts]:
    return rotate(halves, (wave[0], -wave[1]))
