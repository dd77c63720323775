"""The memory horizon: the lag at which half of a column's runs succeed.

Each seed gets a horizon of its own from all the lags that it ran: the area under its successes, against the logarithm
of the lag. Their mean is Spearman and Kärber's estimate of the dose that half survive. A seed counts once, however
many lags it serves.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqlab.reports.results import TaskFacts
from seqlab.reports.statistics import Noise, Sample
from seqlab.reports.text import figures

# The standard deviation of a horizon's logarithm between one tuning and the next. All the seeds of a round share it.
TUNING_LUCK = 0.4
LONE_RUNG = math.log(10)  # how far beyond its only lag a row's successes and failures are taken to reach
# A run was still improving if its last third closed this share of what was left between it and the threshold, and it
# had by then closed as much of the way from the baseline.
IMPROVING = 0.15


def solved(runs: pd.DataFrame) -> pd.Series:
    """A run must be solved on test data and on validation data, which decides whether a longer lag is tried."""
    return (runs["status"] == "solved") & runs["solved_step"].notna()


def was_improving(curve: list[tuple[int, float]], baseline: float, threshold: float) -> bool:
    way = [(step, (score - baseline) / (threshold - baseline)) for step, score in curve if threshold != baseline]
    earlier = [share for step, share in way if 3 * step <= 2 * curve[-1][0]]
    if not earlier:
        return False
    before, after = max(earlier), max(share for _, share in way)
    return after >= IMPROVING and after - before >= IMPROVING * (1 - before)


def improving(runs: pd.DataFrame, task: TaskFacts) -> int:
    """How many of these runs failed, but were still improving when their steps ran out."""
    assert task.threshold is not None
    failed = runs[~solved(runs) & runs["test_score"].notna()]
    return sum(
        was_improving(curve, baseline, task.threshold) for curve, baseline in zip(failed["curve"], failed["baseline"])
    )


class Ladder(NamedTuple):
    """The lags of a row."""

    lags: Sequence[int]

    @property
    def rungs(self) -> np.ndarray:
        """Their logarithms, with one more below that all would solve and one more above that none would."""
        rungs = np.log(self.lags)
        gaps = np.diff(rungs) if len(rungs) > 1 else [LONE_RUNG]
        return np.array([rungs[0] - gaps[0], *rungs, rungs[-1] + gaps[-1]])

    def gap_at(self, log_lag: float) -> float:
        above = np.clip(np.searchsorted(self.rungs, log_lag), 1, len(self.rungs) - 1)
        return float(self.rungs[above] - self.rungs[above - 1])

    def log_horizon(self, successes: Mapping[int, bool]) -> float:
        """The logarithm of one seed's horizon, from whether it solved each lag that it ran."""
        places = [self.lags.index(lag) + 1 for lag in sorted(successes)]
        rungs = self.rungs[[places[0] - 1, *places, places[-1] + 1]]
        return float(rungs[0] + np.trapezoid([1, *(successes[lag] for lag in sorted(successes)), 0], rungs))


class Horizon(NamedTuple):
    counts: dict[int, tuple[int, int]]  # lag → (runs that solved it, runs)
    logs: Sample  # of each seed's horizon
    ladder: Ladder

    @classmethod
    def of(cls, runs: pd.DataFrame, ladder: Ladder) -> "Horizon":
        by_seed: dict[int, dict[int, bool]] = {}
        counts: dict[int, tuple[int, int]] = {}
        for seed, lag, success in sorted(zip(runs["seed"], runs["length"], solved(runs))):
            if lag in ladder.lags:
                by_seed.setdefault(seed, {})[lag] = success
                passed, tried = counts.get(lag, (0, 0))
                counts[lag] = passed + success, tried + 1
        logs = np.array([ladder.log_horizon(outcomes) for outcomes in by_seed.values()])
        if (runs["tuning_budget"] == 0).all():
            return cls(counts, Sample(logs, resolution=ladder.gap_at(logs.mean())), ladder)
        round_of = dict(zip(runs["seed"], runs["round"]))
        means = pd.Series(logs).groupby([round_of[seed] for seed in by_seed]).mean()
        # Rounds that disagree by more than their seeds do show that tuning is luckier than usual.
        seen = np.nan_to_num(means.var() - logs.var() * len(means) / len(logs))
        return cls(counts, Sample(logs, luck=max(TUNING_LUCK**2, seen) / len(means)), ladder)

    def solves(self, lag: int) -> bool:
        passed, tried = self.counts.get(lag, (0, 0))
        return 2 * passed > tried

    @property
    def last_solved(self) -> int:
        """The longest lag that most runs solved; 0 if none."""
        return max(filter(self.solves, self.counts), default=0)

    @property
    def failed_at(self) -> int | None:
        """The next lag that was tried, if there was one."""
        return min((lag for lag in self.counts if lag > self.last_solved), default=None)

    @property
    def estimate(self) -> float:
        """No more than the longest lag tried; and 0 if no run succeeded."""
        return min(math.exp(self.logs.mean), max(self.counts)) if any(n for n, _ in self.counts.values()) else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Between two lags, nothing says where the horizon lies. Beyond the ladder's ends, nothing bounds it."""
        low, high = np.exp(self.logs.interval(Noise(self.ladder.gap_at(self.logs.mean) ** 2 / 12))).tolist()
        low = min(low, self.estimate) if self.last_solved else 0.0
        return low, high if self.failed_at else math.inf

    def __str__(self) -> str:
        if self.estimate < min(self.counts):
            return f"< {min(self.counts):,}"
        return f"≥ {max(self.counts):,}" if self.estimate == max(self.counts) else lag_text(self.estimate)

    @property
    def interval_text(self) -> str:
        low, high = self.interval
        if math.isinf(high):
            return f"over {lag_text(low)}" if low else ""
        return f"{lag_text(low)} to {lag_text(high)}" if low else f"under {lag_text(high)}"


def lag_text(lag: float) -> str:
    return figures(lag, 2 if abs(lag) >= 9.5 else 1)


def horizons_of(finals: Mapping[str, pd.DataFrame], level: bool = False) -> dict[str, Horizon]:
    """Folders that are reported together may offer different lags. With `level`, none counts that one column lacked."""
    ladder = Ladder(sorted({int(lag) for runs in finals.values() for lag in runs["length"]}))
    horizons = {label: Horizon.of(runs, ladder) for label, runs in finals.items()}
    limit = min((horizon.last_solved for horizon in horizons.values() if not horizon.failed_at), default=math.inf)
    if not level or limit >= ladder.lags[-1] or any(min(horizon.counts) > limit for horizon in horizons.values()):
        return horizons
    return horizons_of({label: runs[runs["length"] <= limit] for label, runs in finals.items()})


def longest_shared_lag(finals: Mapping[str, pd.DataFrame]) -> int:
    """The longest lag that most architectures ran and one solved."""
    horizons = list(horizons_of(finals).values())
    lags = horizons[0].ladder.lags
    reach = max(horizon.last_solved for horizon in horizons)
    shared = [lag for lag in lags if lag <= reach and 2 * sum(lag in h.counts for h in horizons) > len(horizons)]
    return max(shared, default=lags[0])
