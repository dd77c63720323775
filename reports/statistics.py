"""What is behind every verdict: the difference between two columns, with an interval. It is clear if that leaves out 0.

The intervals are Welch's, which do not assume that two architectures vary alike from seed to seed. They seldom do: a
counted baseline does not vary at all, and a network that sometimes diverges varies a great deal.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

CONFIDENCE = 0.9  # of the interval around one column's own figure
FALSE_VERDICTS = 0.04  # the chance, in a row of equal columns, that some difference is called clear
MOST_TYPICAL = 3  # times the row's median variance
FEWEST_TO_BORROW, BORROWED_FREEDOM = 6, 3  # columns in a row, from which each learns of its spread from the others


class Noise(NamedTuple):
    """One source of error in an estimate."""

    variance: float
    freedom: float = math.inf  # degrees of freedom, if the variance is itself estimated


def noise_of_mean(sample: ArrayLike, resolution: float = 0.0) -> Noise:
    """Values that all fall on one mark of a coarse scale do not show that there is no noise."""
    values = np.asarray(sample, float)
    if len(values) < 2:
        return Noise(math.inf)
    return Noise(max(float(values.var(ddof=1)), resolution**2 / 6) / len(values), len(values) - 1)


def reach(noises: Iterable[Noise], missed: float) -> float:
    """Half the width of an interval that misses the truth so often. Its degrees of freedom are Satterthwaite's."""
    variances, freedoms = np.array(list(noises), float).T
    if (total := float(variances.sum())) in (0, math.inf):
        return total
    freedom = 1 / max(np.sum((variances / total) ** 2 / freedoms), 1e-9)
    return float(stdtrit(freedom, 1 - missed / 2)) * math.sqrt(total)


@dataclass(frozen=True)
class Sample:
    """One column of one row. Higher is better."""

    values: np.ndarray
    seeds: tuple[int, ...] = ()  # of those values, if they may be paired with another column's
    resolution: float = 0.0  # the least by which two values can differ
    luck: float = 0.0  # the variance of an error that the seeds share, and so cannot show
    blocks: np.ndarray | None = None  # the mean value on each of some parts of the test set

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @cached_property
    def noises(self) -> list[Noise]:
        if self.blocks is None:
            return [noise_of_mean(self.values, self.resolution), Noise(self.luck)]
        return [noise_of_mean(self.values) if len(self.values) > 1 else Noise(0)]  # the test set's noise is added later

    def interval(self, *more: Noise) -> tuple[float, float]:
        test_set = [] if self.blocks is None else [noise_of_mean(self.blocks)]
        half = reach([*self.noises, *test_set, *more], 1 - CONFIDENCE)
        return self.mean - half, self.mean + half


class Difference(NamedTuple):
    size: float
    reach: float  # of its interval, to either side

    @property
    def low(self) -> float:
        return self.size - self.reach

    @property
    def high(self) -> float:
        return self.size + self.reach

    @property
    def at_most(self) -> float:
        """The largest gap, either way, that its interval allows."""
        return abs(self.size) + self.reach

    @property
    def clear(self) -> bool:
        return abs(self.size) > self.reach


@dataclass(frozen=True)
class Comparison:
    """The columns of one row. Every verdict on that row, in whichever table, is read from here."""

    samples: Mapping[str, Sample]
    reference: str | None = None
    rounds: int = 1  # in which seeds could be added; each is another chance to be fooled
    least_gap: float = 0.0  # means that are closer count as equal
    negligible: float = 0.0  # two columns are called equal if their gap is surely less
    cannot_win: frozenset[str] = frozenset()  # say, for losing to the baseline

    @cached_property
    def ranked(self) -> list[str]:
        return sorted(self.samples, key=lambda label: self.samples[label].mean, reverse=True)

    @property
    def anchor(self) -> str:
        """The column that the others are compared with."""
        return self.reference or self.ranked[0]

    @property
    def others(self) -> list[str]:
        return [label for label in self.ranked if label != self.anchor]

    @property
    def seeds(self) -> int:
        return min(len(sample.values) for sample in self.samples.values())

    @cached_property
    def _typical_variance(self) -> float:
        """The variance from seed to seed, over the columns that vary; 0 if those are too few to say."""
        variances = [float(sample.values.var(ddof=1)) for sample in self.samples.values() if np.ptp(sample.values) > 0]
        return float(np.median(variances)) if len(variances) >= FEWEST_TO_BORROW else 0.0

    def _noises_of(self, sample: Sample) -> list[Noise]:
        """Three seeds say little of a spread. One like the row's typical one is known better, and no smaller."""
        of_seeds, *others = sample.noises
        if 0 < of_seeds.variance * len(sample.values) <= MOST_TYPICAL * self._typical_variance:
            variance = max(of_seeds.variance, self._typical_variance / len(sample.values))
            of_seeds = Noise(variance, of_seeds.freedom + BORROWED_FREEDOM)
        return [of_seeds, *others]

    def noises(self, a: str, b: str, paired: bool = False) -> list[Noise]:
        first, second = self.samples[a], self.samples[b]
        noises = [*self._noises_of(first), *self._noises_of(second)]
        resolution = max(first.resolution, second.resolution)
        if paired:
            noises = [noise_of_mean(first.values - second.values, 2**0.5 * resolution), Noise(first.luck + second.luck)]
        if first.blocks is not None and second.blocks is not None:
            noises.append(noise_of_mean(first.blocks - second.blocks, resolution * len(first.blocks) ** 0.5))
        return noises

    def _difference(self, a: str, b: str, questions: int) -> Difference:
        """The more questions are asked, the surer each answer must be (Bonferroni)."""
        first = self.samples[a]
        second = self.samples[b]
        missed = FALSE_VERDICTS / self.rounds / questions
        half = reach(self.noises(a, b), missed)
        if first.seeds == second.seeds != ():
            # Pairing helps if a seed that suits one suits the other. To take the better of two ways is to ask twice.
            half = min(reach(self.noises(a, b, paired), missed / 2) for paired in (False, True))
        return Difference(first.mean - second.mean, max(half, self.least_gap))

    @cached_property
    def _cuts(self) -> list[int]:
        """The places in the ranking where each column above is ahead of each below.

        That is one claim, however many pairs it has, so it needs no correction (Hung and Fithian, 2019; Sood, 2025).
        """
        return [
            place
            for place in range(1, len(self.ranked))
            if all(
                self._difference(a, b, questions=1).clear
                for a, b in itertools.product(reversed(self.ranked[:place]), self.ranked[place:])
            )
        ]

    def difference(self, a: str, b: str) -> Difference:
        """The lead of `a` over `b`."""
        if self.reference in (a, b):
            return self._difference(a, b, questions=len(self.samples) - 1)
        above, below = sorted((self.ranked.index(a), self.ranked.index(b)))
        is_cut = not self.reference and any(above < place <= below for place in self._cuts)
        return self._difference(a, b, questions=1 if is_cut else math.comb(len(self.samples), 2))

    def least_clear_gap(self, error: float) -> float:
        """Beside the anchor, with a standard error that is known to be this."""
        questions = len(self.samples) - 1 if self.reference else 1
        return reach([Noise(error**2)], FALSE_VERDICTS / self.rounds / questions)

    def ahead(self, a: str, b: str) -> bool:
        """Whether `a` is clearly better than `b`."""
        return a != b and self.difference(a, b).low > 0

    @cached_property
    def tiers(self) -> list[list[str]]:
        """A tier has the best column that is left, and all those that it is not clearly ahead of."""
        tiers = []
        left = self.ranked
        while left:
            tiers.append([label for label in left if not self.ahead(left[0], label)])
            left = [label for label in left if label not in tiers[-1]]
        return tiers

    @cached_property
    def winners(self) -> list[str]:
        """The columns clearly ahead of the reference; or the first tier, if it is small and ahead of all the rest."""
        if self.reference:
            return [
                label for label in self.others if self.ahead(label, self.reference) and label not in self.cannot_win
            ]
        first = self.tiers[0]
        rest = [label for tier in self.tiers[1:] for label in tier]
        if len(first) > len(rest) or self.cannot_win & set(first) or (first[1:] and self.cannot_win >= set(rest)):
            return []
        return first if all(self.ahead(a, b) for a in first for b in rest) else []
