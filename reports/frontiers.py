"""A scaling law fitted by least squares: score = floor + scale × FLOPs^−exponent."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seqlab.reports.statistics import CONFIDENCE, Noise, reach

FEWEST_SIZES = 4  # one more than the law has constants
EXPONENTS = np.geomspace(0.01, 2, 200)  # for a given one, the fit is a straight line


def _terms(flops: ArrayLike, exponent: float, least: float) -> np.ndarray:
    """What the floor and the scale multiply; and the direction in which the exponent moves the curve."""
    ratios = np.atleast_1d(np.asarray(flops, float)) / least
    return np.stack([np.ones_like(ratios), ratios**-exponent, ratios**-exponent * np.log(ratios)], axis=1)


class Frontier(NamedTuple):
    flops: np.ndarray  # of the runs that it was fitted to
    exponent: float
    floor_and_scale: np.ndarray
    noise: Noise  # of one size's mean score about the curve

    @classmethod
    def fit(cls, flops: ArrayLike, scores: ArrayLike) -> "Frontier":
        """The seeds of one size share its tuning and its widths' rounding, so their mean is one point."""
        sizes, place = np.unique(np.asarray(flops, float), return_inverse=True)
        means = np.bincount(place, np.asarray(scores, float)) / np.bincount(place)
        fits = []
        for exponent in EXPONENTS.tolist():
            terms = _terms(sizes, exponent, sizes[0])[:, :2]
            constants = np.linalg.lstsq(terms, means)[0]
            fits.append((float(np.sum((terms @ constants - means) ** 2)), exponent, constants))
        squares, exponent, constants = min(fits, key=lambda fit: fit[0])
        freedom = max(1, len(sizes) - 3)
        return cls(sizes, exponent, constants, Noise(squares / freedom, freedom))

    def at(self, flops: ArrayLike) -> np.ndarray:
        return (_terms(flops, self.exponent, self.flops[0])[:, :2] @ self.floor_and_scale).squeeze()

    def band(self, flops: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The interval of the curve itself, taking it as linear in its constants."""
        weights = _terms(flops, self.exponent, self.flops[0]) @ np.linalg.pinv(
            _terms(self.flops, self.exponent, self.flops[0])
        )
        half = reach([self.noise], 1 - CONFIDENCE) * np.linalg.norm(weights, axis=1)
        return self.at(flops) - half, self.at(flops) + half


def crossings(first: Frontier, second: Frontier) -> Iterator[tuple[float, bool, bool]]:
    """Where both were measured: the FLOPs, whether the first ends above, and whether the bands part on both sides."""
    least = max(first.flops[0], second.flops[0])
    most = min(first.flops[-1], second.flops[-1])
    if least >= most:
        return
    flops = np.geomspace(least, most, 200)
    above = first.at(flops) > second.at(flops)
    low, high = first.band(flops)
    other_low, other_high = second.band(flops)
    apart = (low > other_high) | (other_low > high)
    for place in np.flatnonzero(above[1:] != above[:-1]) + 1:
        before = apart[:place] & (above[:place] != above[place])
        after = apart[place:] & (above[place:] == above[place])
        yield float(flops[place]), bool(above[place]), bool(before.any() and after.any())
