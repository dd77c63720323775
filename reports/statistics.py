"""What is behind every verdict: one test of each pair in a row, with Holm's correction for their number.

Scores and times get Welch's t-test, which does not assume that two architectures vary alike from seed to seed. They
seldom do: a counted baseline does not vary at all, and a network that sometimes diverges varies a great deal.
On a user's own file, whose test set may be small, the uncertainty of that test set is added to the seeds'.
Counts of successes get Fisher's exact test.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

SIGNIFICANCE = 0.05
POWER = 0.8  # the chance of a clear answer, for which the seeds still needed are counted
MOST_SEEDS = 100
SIMULATIONS = 20_000


def _variance(sample: Any, resolution: float) -> Any:
    """Seeds that all fall on one value of a coarse scale do not show that there is no noise."""
    return np.maximum(np.var(sample, axis=-1, ddof=1), resolution**2 / 6)


def _freedom(errors: tuple[Any, Any], counts: tuple[int, int]) -> Any:
    return (errors[0] + errors[1]) ** 2 / (errors[0] ** 2 / (counts[0] - 1) + errors[1] ** 2 / (counts[1] - 1))


def p_value(a: ArrayLike, b: ArrayLike, resolution: float = 0.0) -> Any:
    """Two-sided, along the last axis. With a single value on either side, nothing is known."""
    first, second = np.asarray(a, float), np.asarray(b, float)
    counts = first.shape[-1], second.shape[-1]
    if min(counts) < 2:
        return 1.0
    gap = np.abs(first.mean(axis=-1) - second.mean(axis=-1))
    errors = _variance(first, resolution) / counts[0], _variance(second, resolution) / counts[1]
    if not np.any(errors):  # neither depends on the seed
        return float(gap == 0)
    return 2 * stdtr(_freedom(errors, counts), -gap / np.sqrt(errors[0] + errors[1]))


def variance_of_mean(sample: ArrayLike) -> float:
    return float(np.var(np.asarray(sample, float), ddof=1) / np.size(sample))


def _error_and_freedom(samples: Sequence[ArrayLike], blocks: ArrayLike, resolution: float = 0.0) -> tuple[float, float]:
    """The standard error from seeds and test set together, with Satterthwaite's degrees of freedom."""
    parts = [(max(variance_of_mean(blocks), resolution**2 / 6), np.size(blocks) - 1)]
    parts += [(variance_of_mean(sample), np.size(sample) - 1) for sample in samples if np.size(sample) > 1]
    total = sum(variance for variance, _ in parts)
    return total**0.5, total**2 / (sum(variance**2 / freedom for variance, freedom in parts) or 1) or 1


def fisher_p(higher: tuple[int, int], lower: tuple[int, int]) -> float:
    """For two counts of (successes, runs): twice the chance of so many of the successes falling to the first."""
    (own, runs), successes, others = higher, higher[0] + lower[0], lower[1]
    ways = sum(math.comb(runs, n) * math.comb(others, successes - n) for n in range(own, min(runs, successes) + 1))
    return min(1.0, 2 * ways / math.comb(runs + others, successes))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Raised so that the chance of any false finding among them stays below the level they are tested at."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def mean_interval(values: ArrayLike, blocks: ArrayLike | None = None) -> tuple[float, float]:
    """`blocks` are the scores on parts of the test set, if its uncertainty is to count."""
    sample = np.asarray(values, float)
    error, freedom = _error_and_freedom([], sample) if blocks is None else _error_and_freedom([sample], blocks)
    reach = stdtrit(freedom, 1 - SIGNIFICANCE / 2) * error
    return sample.mean() - reach, sample.mean() + reach


def power(seeds: int, pairs: int, gap: float = 2.0) -> float:
    """How often a true gap of so many standard deviations is called clear, when it is the only one in its row."""
    a, b = np.random.default_rng(0).standard_normal((2, max(SIMULATIONS // seeds, 500), seeds))
    return float(np.mean(p_value(a + gap, b) < SIGNIFICANCE / pairs))


@dataclass(frozen=True)
class Comparison:
    """The architectures of one row. Every verdict on that row, in whichever table, is read from here."""

    samples: Mapping[str, ArrayLike]  # by seed or by round; higher is better
    resolution: float = 0.0
    least_gap: float = 0.0  # means that are closer count as equal
    shown: Mapping[str, float] = field(default_factory=dict)  # the figure in the table, if that is not the mean
    cannot_win: frozenset[str] = frozenset()  # say, for losing to the baseline
    no_rivals: frozenset[str] = frozenset()  # beating only these does not make several of the others leaders
    blocks: Mapping[str, np.ndarray] = field(default_factory=dict)  # scores on the same parts of the test set

    test_name = "Welch's t-test"

    @cached_property
    def means(self) -> dict[str, float]:
        return {label: float(np.mean(np.asarray(sample, float))) for label, sample in self.samples.items()}

    @cached_property
    def ranked(self) -> list[str]:
        return sorted(self.means, key=lambda label: (self.shown.get(label, 0), self.means[label]), reverse=True)

    def test(self, a: str, b: str) -> float:
        if a not in self.blocks or b not in self.blocks:
            return p_value(self.samples[a], self.samples[b], self.resolution)
        error, freedom = _error_and_freedom(
            [self.samples[a], self.samples[b]], self.blocks[a] - self.blocks[b], self.resolution
        )
        gap = abs(self.means[a] - self.means[b])
        return float(2 * stdtr(freedom, -gap / error)) if error else float(gap == 0)

    def limited_by_test_set(self, a: str, b: str) -> bool:
        """Whether the two would stay too close to tell apart with any number of seeds."""
        if a not in self.blocks or b not in self.blocks:
            return False
        error, freedom = _error_and_freedom([], self.blocks[a] - self.blocks[b], self.resolution)
        reach = error * stdtrit(freedom, 1 - SIGNIFICANCE / len(self.p_values) / 2)
        return bool(abs(self.means[a] - self.means[b]) <= reach)

    @cached_property
    def p_values(self) -> dict[frozenset[str], float]:
        pairs = list(itertools.combinations(self.samples, 2))
        adjusted = holm([self.test(a, b) for a, b in pairs])
        return dict(zip(map(frozenset, pairs), adjusted.tolist()))

    @property
    def seeds(self) -> int:
        return min(np.size(sample) for sample in self.samples.values())

    def ahead(self, a: str, b: str) -> bool:
        """Whether `a` is clearly better than `b`."""
        if self.means[a] - self.means[b] <= self.least_gap or (self.shown and self.shown[a] <= self.shown[b]):
            return False
        return self.p_values[frozenset((a, b))] < SIGNIFICANCE

    @cached_property
    def leaders(self) -> list[str]:
        """The fewest that are each clearly better than all the rest, and nearer each other than to them. Or none."""
        for count in range(1, len(self.ranked)):
            group, rest = self.ranked[:count], self.ranked[count:]
            if self.cannot_win & set(group) or (count > 1 and self.no_rivals.issuperset(rest)):
                break
            means = [self.means[label] for label in group]
            close = max(means) - min(means) <= min(means) - max(self.means[label] for label in rest)
            if close and all(self.ahead(a, b) for a in group for b in rest):
                return group
        return []

    def more_seeds(self, a: str, b: str) -> int | None:
        """How many more would probably settle which is better, if the gap and the spreads hold. None if very many."""
        gap = abs(self.means[a] - self.means[b])
        variances = [_variance(np.asarray(self.samples[label], float), self.resolution) for label in (a, b)]
        if gap <= self.least_gap or not any(variances) or self.limited_by_test_set(a, b):
            return None
        level = SIGNIFICANCE / len(self.p_values)
        for seeds in range(self.seeds + 1, MOST_SEEDS + 1):
            errors = variances[0] / seeds, variances[1] / seeds
            freedom = _freedom(errors, (seeds, seeds))
            if gap / np.sqrt(sum(errors)) >= stdtrit(freedom, 1 - level / 2) + stdtrit(freedom, POWER):
                return seeds - self.seeds
        return None
