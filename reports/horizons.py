"""The memory horizon: the longest lag that most seeds solve."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from seqlab.reports.results import TaskFacts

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


def lags_solved(runs: pd.DataFrame, lags: list[int]) -> pd.Series:
    """For each seed, how many of `lags` it solved. One that was skipped on the way to the horizon counts as solved."""
    horizon = Horizon.of(runs)
    skipped = sum(lag < horizon.lag and lag not in horizon.counts for lag in lags)
    return (solved(runs) & runs["length"].isin(lags)).groupby(runs["seed"]).sum() + skipped


def telling_lag(finals: Mapping[str, pd.DataFrame]) -> int:
    """The longest lag that most architectures ran and one solved."""
    horizons = [Horizon.of(runs) for runs in finals.values()]
    lags = sorted({lag for horizon in horizons for lag in horizon.counts})
    reach = max(horizon.lag for horizon in horizons)
    telling = [lag for lag in lags if lag <= reach and 2 * sum(lag in h.counts for h in horizons) > len(horizons)]
    return max(telling, default=lags[0])
