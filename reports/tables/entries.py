"""Scores as the entries of a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqlab.reports.document import Entry, Row
from seqlab.reports.results import MetricFacts, Results, TaskFacts
from seqlab.reports.text import figures
from seqlab.reports.verdicts import seed_scores

NOT_RUN = Entry("–")
PENDING = Entry("…")


def score_text(value: float, metric: MetricFacts) -> str:
    if metric.scale == "percent":
        return f"{value:.1%}"
    return figures(value, 4 if abs(value) >= 1 else 3)


def spread_text(values: ArrayLike, like: str) -> str:
    """± the standard deviation, to as many decimals as the text `like` has."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return ""
    spread = float(sample.std(ddof=1)) * (100 if like.endswith("%") else 1)
    if "e" in like:
        return f"± {spread:.1e}"
    return f"± {spread:,.{len(like.rstrip('%').partition('.')[2])}f}"


def score_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    scores = seed_scores(runs, task)
    lost = runs.loc[runs["status"].isin(("diverged", "failed")), "status"]
    fate = " or ".join(sorted(set(lost))).replace("failed", "ran out of memory")
    if len(lost) == len(runs):
        return Entry(fate)
    value = score_text(scores.mean(), task.metric)
    details = [spread_text(scores, value), f"{len(lost)} of {len(runs)} {fate}" if fate else ""]
    return Entry(value, ", ".join(filter(None, details)))


def verdict_row(
    results: Results, title: Entry, entries: Mapping[str, Entry], *, best: list[str], verdict: str, group: str
) -> Row:
    cells = [entries.get(label, NOT_RUN)._replace(best=label in best) for label in results.labels]
    return Row(title, cells, verdict, group)
