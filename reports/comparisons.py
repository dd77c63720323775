"""From a row's runs to its comparison, and back to differences in the task's own units."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqlab.reports.horizons import Horizon, horizons_of
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import Comparison, Difference, Sample

ROUNDING = 1e-9  # a mean of seeds that all score the baseline need not equal it
# A gap is negligible below this share of the leader's gain over the baseline; between horizons, below this factor.
NEGLIGIBLE_SHARE, NEGLIGIBLE_RATIO = 0.05, 2.5


def seed_scores(runs: pd.DataFrame, task: TaskFacts) -> pd.Series:
    """Each seed's score. A run that diverged gets the trivial baseline, or the worst score if that is worse."""
    scores = pd.Series(runs["test_score"].to_numpy(float), runs["seed"]).sort_index()
    worst = (min if task.higher_is_better else max)([task.baseline, *scores.dropna()])
    return scores.fillna(worst)


def score_sample(runs: pd.DataFrame, task: TaskFacts, sign: int = 1) -> Sample:
    scores = seed_scores(runs, task)
    blocks = [by_block for by_block in runs["block_scores"] if len(by_block) > 1]
    return Sample(
        sign * scores.to_numpy(),
        tuple(scores.index),
        task.resolution,
        blocks=sign * np.mean(blocks, axis=0) if blocks else None,
    )


def compare(results: Results, task: TaskFacts) -> Comparison:
    """Compare the columns by test score; or on a task with a lag, by the logarithm of the horizon."""
    return results.remembered(("comparison", task.name), lambda: _compare(results, task))


def _compare(results: Results, task: TaskFacts) -> Comparison:
    finals = results.finals(task)
    if task.threshold is None:
        samples = {label: score_sample(runs, task, task.sign) for label, runs in finals.items()}
        losers = [label for label, sample in samples.items() if sample.mean <= task.sign * task.baseline + ROUNDING]
        negligible = NEGLIGIBLE_SHARE * abs(max(sample.mean for sample in samples.values()) - task.sign * task.baseline)
    else:
        horizons = horizons_of(finals, level=True)
        samples = {label: horizon.logs for label, horizon in horizons.items()}
        losers = [label for label, horizon in horizons.items() if not horizon.last_solved]
        negligible = math.log(NEGLIGIBLE_RATIO)
    reference = results.reference if results.reference in samples else None
    return Comparison(samples, reference, results.rounds, negligible=negligible, cannot_win=frozenset(losers))


class Gap(NamedTuple):
    """A column's score or horizon, less the reference's. It is a line of differences.csv."""

    label: str
    reference: str
    difference: float
    low: float
    high: float
    clear: bool


def gaps(results: Results, task: TaskFacts) -> list[Gap]:
    comparison = compare(results, task)
    horizons = horizons_of(results.finals(task), level=True) if task.threshold is not None else {}
    found = []
    anchor = comparison.anchor
    for label in (label for label in comparison.samples if label != anchor):
        difference = comparison.difference(label, anchor)
        if horizons:
            size, low, high = _in_steps(difference, horizons[label], horizons[anchor])
        else:
            size = task.sign * difference.size
            low, high = sorted((task.sign * difference.low, task.sign * difference.high))
        found.append(Gap(label, anchor, size, low, high, difference.clear))
    return found


def _in_steps(logs: Difference, first: Horizon, second: Horizon) -> tuple[float, float, float]:
    """The interval spans the ellipse of pairs of horizons that has the same reach along their ratio."""
    size = first.estimate - second.estimate
    if math.isinf(logs.reach):
        return size, -math.inf, math.inf
    errors = np.sqrt([sum(noise.variance for noise in horizon.logs.noises) for horizon in (first, second)])
    axes = logs.reach * errors / np.hypot(*errors)
    angles = np.linspace(0, 2 * np.pi, 361) + math.atan2(-axes[1], axes[0])  # from the point that decides `clear`
    edge = np.exp(first.logs.mean + axes[0] * np.cos(angles)) - np.exp(second.logs.mean + axes[1] * np.sin(angles))
    low = min(size, edge.min()) if second.failed_at or logs.low > 0 else -math.inf
    high = max(size, edge.max()) if first.failed_at or logs.high < 0 else math.inf
    return size, float(low), float(high)


def horizon_table(results: Results) -> pd.DataFrame:
    rows = [
        (label, task.name, horizon.estimate, *horizon.interval)
        for task in results.memory_tasks
        for label, horizon in horizons_of(results.finals(task)).items()
    ]
    return pd.DataFrame(rows, columns=["label", "task", "horizon", "low", "high"]).round(1)


def difference_table(results: Results) -> pd.DataFrame:
    rows = [(task.name, *gap) for task in results.tasks for gap in gaps(results, task)]
    return pd.DataFrame(rows, columns=["task", *Gap._fields])
