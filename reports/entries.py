"""Scores as the entries of a table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqlab.reports.document import Entry
from seqlab.reports.results import TaskFacts
from seqlab.reports.statistics import seed_scores
from seqlab.reports.text import figures

NOT_RUN = Entry("–")
SHARES = ("accuracy", "f1", "exact", "rouge1")  # stored as fractions, shown in per cent


def score_text(value: float, task: TaskFacts) -> str:
    if task.metric in SHARES:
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
    value = score_text(scores.mean(), task)
    details = [spread_text(scores, value), f"{len(lost)} of {len(runs)} {fate}" if fate else ""]
    return Entry(value, ", ".join(filter(None, details)))
