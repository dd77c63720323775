"""The memory horizon: the longest lag that most seeds solve."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from seqlab.reports.results import TaskFacts
from seqlab.reports.statistics import MOST_SEEDS, POWER, SIGNIFICANCE, Comparison, fisher_p

# A run was still improving if its last third closed this share of what was left between it and the threshold, and it
# had by then closed as much of the way from the baseline.
IMPROVING = 0.15


def solved(runs: pd.DataFrame) -> pd.Series:
    """On test data and on validation data, which is what decides whether a longer lag is tried."""
    return (runs["status"] == "solved") & runs["solved_step"].notna()


def was_improving(curve: list[tuple[int, float]], baseline: float, threshold: float) -> bool:
    way = [(step, (score - baseline) / (threshold - baseline)) for step, score in curve if threshold != baseline]
    earlier = [share for step, share in way if 3 * step <= 2 * curve[-1][0]]
    if not earlier:
        return False
    before, after = max(earlier), max(share for _, share in way)
    return after >= IMPROVING and after - before >= IMPROVING * (1 - before)


class Horizon(NamedTuple):
    counts: dict[int, tuple[int, int]]  # lag → (seeds that solved it, seeds)

    @classmethod
    def of(cls, runs: pd.DataFrame) -> "Horizon":
        counts = solved(runs).groupby(runs["length"]).agg(["sum", "size"])
        return cls({int(lag): (int(passed), int(seeds)) for lag, passed, seeds in counts.itertuples()})

    def solves(self, lag: int) -> bool:
        passed, seeds = self.counts.get(lag, (0, 0))
        return 2 * passed > seeds

    @property
    def lag(self) -> int:
        """0 if none."""
        return max(filter(self.solves, self.counts), default=0)

    @property
    def failed_at(self) -> int | None:
        """The next lag that was tried, if there was one."""
        return min((lag for lag in self.counts if lag > self.lag), default=None)

    def __str__(self) -> str:
        if not self.lag:
            return f"< {min(self.counts):,}"
        return f"{self.lag:,}" if self.failed_at else f"≥ {self.lag:,}"


def improving(runs: pd.DataFrame, task: TaskFacts) -> int:
    """How many of these runs failed, but were still improving when their steps ran out."""
    assert task.threshold is not None
    failed = runs[~solved(runs) & runs["test_score"].notna()]
    return sum(was_improving(curve, own, task.threshold) for curve, own in zip(failed["curve"], failed["baseline"]))


@dataclass(frozen=True)
class HorizonComparison(Comparison):
    """Two horizons are compared by the runs that succeed, from the lag where one fails up to the other's horizon.

    Counting the lags that each seed solves would be wrong: a ladder stops for all its seeds at once, so that chance
    alone would make them agree. Here the one that went further is, if anything, judged on harder lags.
    """

    horizons: Mapping[str, Horizon] = field(default_factory=dict)

    test_name = "Fisher's exact test"

    def _counts(self, a: str, b: str) -> list[tuple[int, int]]:
        """(successes, runs) of the longer horizon, and of the shorter. Empty if they are level."""
        if self.shown[a] == self.shown[b]:
            return []
        longer, shorter = (self.horizons[label] for label in sorted((a, b), key=self.shown.__getitem__, reverse=True))
        parts = [
            [own.counts[lag] for lag in own.counts if shorter.lag < lag <= longer.lag] for own in (longer, shorter)
        ]
        counts = [(sum(passed for passed, _ in part), sum(runs for _, runs in part)) for part in parts]
        return counts if all(parts) else []

    def test(self, a: str, b: str) -> float:
        return fisher_p(higher=counts[0], lower=counts[1]) if (counts := self._counts(a, b)) else 1.0

    def more_seeds(self, a: str, b: str) -> int | None:
        """By the normal approximation to two proportions, with a correction for continuity."""
        if not (counts := self._counts(a, b)):
            return None
        successes, runs = np.array(counts, float).T
        rates, pooled = successes / runs, successes.sum() / runs.sum()
        needed = ndtri(1 - SIGNIFICANCE / len(self.p_values) / 2) * np.sqrt(np.sum(pooled * (1 - pooled) / runs))
        needed += ndtri(POWER) * np.sqrt(np.sum(rates * (1 - rates) / runs))
        for more in range(1, MOST_SEEDS - self.seeds + 1):
            growth = 1 + more / self.seeds
            if rates[0] - rates[1] - np.sum(0.5 / runs) / growth >= needed / np.sqrt(growth):
                return more
        return None


def telling_lag(finals: Mapping[str, pd.DataFrame]) -> int:
    """The longest lag that most architectures ran and one solved."""
    horizons = [Horizon.of(runs) for runs in finals.values()]
    lags = sorted({lag for horizon in horizons for lag in horizon.counts})
    reach = max(horizon.lag for horizon in horizons)
    telling = [lag for lag in lags if lag <= reach and 2 * sum(lag in h.counts for h in horizons) > len(horizons)]
    return max(telling, default=lags[0])
