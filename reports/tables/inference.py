"""What a reviewer asks for: intervals, every pair of each verdict, and a rank over tasks."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.horizons import Horizon
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import MOST_SEEDS, SIGNIFICANCE, Comparison, mean_interval
from seqlab.reports.tables.entries import NOT_RUN, score_text
from seqlab.reports.text import counted, slug
from seqlab.reports.verdicts import block_scores, compare, seed_scores


def share_interval(passed: int, seeds: int) -> tuple[float, float]:
    """Clopper and Pearson's."""
    low = betaincinv(passed, seeds - passed + 1, SIGNIFICANCE / 2) if passed else 0.0
    high = betaincinv(passed + 1, seeds - passed, 1 - SIGNIFICANCE / 2) if passed < seeds else 1.0
    return float(low), float(high)


def _interval_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    metric = task.metric
    if task.threshold is None:
        if len(scores := seed_scores(runs, task)) < 2:
            return Entry(score_text(scores.mean(), metric), "one seed")
        low, high = np.clip(mean_interval(scores, block_scores(runs)), 0, 1 if metric.scale == "percent" else np.inf)
        return Entry(score_text(scores.mean(), metric), f"{score_text(low, metric)} to {score_text(high, metric)}")
    horizon = Horizon.of(runs)
    lag = horizon.lag or min(horizon.counts)
    passed, seeds = horizon.counts[lag]
    low, high = share_interval(passed, seeds)
    return Entry(f"{passed / seeds:.0%} at lag {lag:,}", f"{low:.0%} to {high:.0%}")


def interval_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        entries = {label: _interval_entry(runs, task) for label, runs in results.finals(task).items()}
        name = Entry(task.name, task.metric.label if task.threshold is None else "share of seeds that solve it")
        rows.append(Row(name, [entries.get(label, NOT_RUN) for label in results.labels]))
    caption = "Student's t interval for a mean score; Clopper and Pearson's for the success rate at the horizon."
    title = f"{1 - SIGNIFICANCE:.0%} confidence intervals over seeds"
    if any(map(len, results.runs.get("block_scores", ()))):
        title += " and the test set"
    return Table("intervals", title, ["", *results.labels], rows, caption)


def _pair_entry(comparison: Comparison, a: str, b: str) -> Entry:
    if a == b:
        return Entry("")
    if comparison.shown and comparison.shown[a] == comparison.shown[b]:
        return Entry("level", "same horizon")
    p = comparison.p_values[frozenset((a, b))]
    detail = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    if comparison.ahead(a, b) or comparison.ahead(b, a):
        return Entry("better" if comparison.ahead(a, b) else "worse", detail)
    if comparison.limited_by_test_set(a, b):
        return Entry("unclear", f"{detail}; needs more test data")
    more = comparison.more_seeds(a, b)
    return Entry("unclear", f"{detail}; " + (counted(more, "more seed") if more else f"over {MOST_SEEDS} seeds"))


def comparison_table(results: Results, task: TaskFacts, number: int) -> Table:
    comparison, labels = compare(results, task), list(results.finals(task))
    rows = [Row(Entry(a), [_pair_entry(comparison, a, b) for b in labels]) for a in labels]
    what = task.metric.label if task.threshold is None else "the runs that succeed between their horizons"
    caption = (
        f"Each row against each column: {comparison.test_name} on {what}, with Holm's correction for "
        f"{counted(len(comparison.p_values), 'pair')}. An unclear pair shows about how many seeds would settle it."
    )
    return Table(f"pairs-{number}-{slug(task.name)}", f"Every pair on {task.name}", ["", *labels], rows, caption)


def rank_table(results: Results) -> Table | None:
    merits = {}
    for task in results.tasks:
        if len(results.finals(task)) == len(results.labels):
            comparison = compare(results, task)
            merits[task.name] = comparison.shown or comparison.means
    if len(merits) < 2:
        return None
    ranks = pd.DataFrame(merits).T[results.labels].rank(axis=1, ascending=False)
    rows = [Row(Entry(str(name)), [Entry(f"{rank:g}") for rank in own]) for name, own in ranks.iterrows()]
    rows.append(Row(Entry("Mean rank"), [Entry(f"{rank:.2f}") for rank in ranks.mean()], group="Over all tasks"))
    caption = "1 is the longest horizon or the best mean score, clear or not; ties share their ranks. It is no verdict."
    return Table("ranks", "Rank over tasks", ["", *results.labels], rows, caption)


def inference(results: Results) -> Section:
    several_seeds = results.runs.loc[results.runs["role"] == "final", "seed"].nunique() > 1
    tables = [interval_table(results)] if several_seeds else []
    if len(results.labels) > 1:
        tables += filter(None, [rank_table(results)])
        for number, task in enumerate(results.tasks, 1):
            if len(results.finals(task)) > 1 and compare(results, task).seeds > 1:
                tables.append(comparison_table(results, task, number))
    notes = ["The verdicts at the top are read from these same tests of every pair."] if several_seeds else []
    return Section("Statistics", notes, tables)
