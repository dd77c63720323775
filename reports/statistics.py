"""Spreads, horizons, and who is ahead by more than the noise."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from seqlab.reports.results import TaskFacts

SIGNIFICANCE = 0.05
TIMING_NOISE = 0.1  # by this much a time moves from one process to the next, however steady its rounds


def seed_scores(runs: pd.DataFrame, task: TaskFacts) -> pd.Series:
    """By seed. A run that diverged is a failure: it gets the trivial baseline, or the worst score if that is worse."""
    scores = runs.set_index("seed")["test_score"].astype(float)
    worst = (min if task.higher_is_better else max)([task.baseline, *scores.dropna()])
    return scores.fillna(worst)


def p_value(a: ArrayLike, b: ArrayLike) -> float:
    """Welch's two-sided t-test that two samples have one mean. With a single value on either side, nothing is known."""
    first, second = np.asarray(a, float), np.asarray(b, float)
    if min(len(first), len(second)) < 2:
        return 1.0
    gap, variances = abs(first.mean() - second.mean()), [part.var(ddof=1) / len(part) for part in (first, second)]
    if sum(variances) == 0:
        return float(gap == 0)
    freedom = sum(variances) ** 2 / sum(v**2 / (len(part) - 1) for v, part in zip(variances, (first, second)))
    return float(2 * stdtr(freedom, -gap / math.sqrt(sum(variances))))


def leaders(
    samples: Mapping[str, ArrayLike], higher_is_better: bool, least_gap: float = 0.0
) -> tuple[list[str], list[str]]:
    """The best mean with all that are within the noise of it, and then the rest; both best first."""
    means = {label: float(np.mean(np.asarray(sample))) for label, sample in samples.items()}
    top, *others = ranked = sorted(means, key=lambda label: means[label], reverse=higher_is_better)
    apart = [label for label in others if abs(means[label] - means[top]) > least_gap]
    behind = [label for label in apart if p_value(samples[top], samples[label]) < SIGNIFICANCE]
    return [label for label in ranked if label not in behind], behind


def timing_leaders(samples: Mapping[str, ArrayLike], higher_is_better: bool) -> tuple[list[str], list[str]]:
    """Times vary by factors, so their logarithms are compared."""
    logs = {label: np.log(np.asarray(sample, float)) for label, sample in samples.items()}
    return leaders(logs, higher_is_better, math.log(1 + TIMING_NOISE))


class Horizon(NamedTuple):
    """The longest lag that most seeds solve."""

    solved: dict[int, tuple[int, int]]  # lag → (seeds that solved it, seeds)

    @classmethod
    def of(cls, runs: pd.DataFrame) -> "Horizon":
        counts = (runs["status"] == "solved").groupby(runs["length"]).agg(["sum", "size"])
        return cls({int(lag): (int(solved), int(seeds)) for lag, solved, seeds in counts.itertuples()})

    @property
    def lag(self) -> int:
        """0 if none."""
        return max((lag for lag, (solved, seeds) in self.solved.items() if 2 * solved > seeds), default=0)

    @property
    def open_ended(self) -> bool:
        return self.lag == max(self.solved)

    def __str__(self) -> str:
        return f"< {min(self.solved):,}" if not self.lag else f"≥ {self.lag:,}" if self.open_ended else f"{self.lag:,}"

    def beyond(self, other: "Horizon") -> bool:
        """By more than luck with seeds: by two lags or more, or by one that all its seeds solve and none of theirs."""
        gained = [lag for lag in self.solved.keys() | other.solved.keys() if other.lag < lag <= self.lag]
        if other.open_ended or len(gained) != 1:
            return not other.open_ended and len(gained) > 1
        (solved, seeds), (theirs, _) = self.solved[self.lag], other.solved.get(self.lag, (1, 0))
        return solved == seeds > 1 and theirs == 0


def telling_lag(finals: Mapping[str, pd.DataFrame]) -> int:
    """The longest lag that most architectures ran and one solved."""
    horizons = [Horizon.of(runs) for runs in finals.values()]
    lags = sorted({lag for horizon in horizons for lag in horizon.solved})
    reach = max(horizon.lag for horizon in horizons)
    telling = [lag for lag in lags if lag <= reach and 2 * sum(lag in h.solved for h in horizons) > len(horizons)]
    return max(telling, default=lags[0])
