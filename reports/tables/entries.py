"""Scores as the entries of a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from seqlab.reports.comparisons import score_sample
from seqlab.reports.document import Entry, Row
from seqlab.reports.results import MetricFacts, Results, TaskFacts
from seqlab.reports.statistics import CONFIDENCE
from seqlab.reports.text import figures

NOT_RUN = Entry("–")
PENDING = Entry("…")


def score_text(value: float, metric: MetricFacts) -> str:
    if metric.scale == "percent":
        return f"{value:.1%}"
    return figures(value, 4 if abs(value) >= 1 else 3)


def score_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    """The mean, over its interval."""
    lost = runs.loc[runs["status"].isin(("diverged", "failed")), "status"]
    fate = " or ".join(sorted(set(lost))).replace("failed", "ran out of memory")
    if len(lost) == len(runs):
        return Entry(fate)
    sample = score_sample(runs, task)
    details = []
    interval = sample.interval()
    if sample.blocks is not None and task.metric.name == "accuracy" and task.resolution:
        interval = _with_few_examples(interval, sample.mean, round(1 / task.resolution))
    if np.isfinite(interval).all():
        low, high = (score_text(end, task.metric) for end in np.clip(interval, *_bounds(sample.values, task.metric)))
        details = [f"{low} to {high}"] if low != high else []
    details += [f"{len(lost)} of {len(runs)} {fate}"] if fate else []
    return Entry(score_text(sample.mean, task.metric), ", ".join(details))


def _with_few_examples(interval: tuple[float, float], share: float, examples: int) -> tuple[float, float]:
    """No narrower than Clopper and Pearson's. A test set that is all right has no spread, and still proves little."""
    right = share * examples
    tail = (1 - CONFIDENCE) / 2
    low = betaincinv(right, examples - right + 1, tail) if right > 0 else 0
    high = betaincinv(right + 1, examples - right, 1 - tail) if right < examples else 1
    return min(interval[0], float(low)), max(interval[1], float(high))


def _bounds(scores: np.ndarray, metric: MetricFacts) -> tuple[float, float]:
    return 0 if scores.min() >= 0 else -np.inf, 1 if metric.scale == "percent" else np.inf


def verdict_row(
    results: Results, title: Entry, entries: Mapping[str, Entry], *, best: list[str], verdict: str, group: str
) -> Row:
    cells = [entries.get(label, NOT_RUN)._replace(best=label in best) for label in results.labels]
    return Row(title, cells, verdict, group)
