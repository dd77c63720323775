"""What a reviewer asks for: intervals, paired comparisons corrected for their number, and a rank over tasks."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.entries import NOT_RUN, score_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import SIGNIFICANCE, Horizon, seed_scores
from seqlab.reports.text import slug

CONFIDENCE = 1 - SIGNIFICANCE


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    sample = np.asarray(values, float)
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, len(sample) - 1) * stats.sem(sample)
    return sample.mean() - reach, sample.mean() + reach


def paired_p(a: pd.Series, b: pd.Series) -> float:
    """A t-test on the differences, seed by seed: one seed means the same batches."""
    differences = (a - b).dropna()
    if len(differences) < 2:
        return 1.0
    if np.ptp(differences) <= 1e-12 * differences.abs().max():
        return float(differences.iloc[0] == 0)
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Raised so that the chance of any false finding among them stays below the level they are tested at."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def _interval_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    if task.threshold is None:
        if len(scores := seed_scores(runs, task)) < 2:
            return Entry(score_text(scores.mean(), task), "one seed")
        low, high = (min(end, 1) if task.higher_is_better else end for end in np.maximum(mean_interval(scores), 0))
        return Entry(score_text(scores.mean(), task), f"{score_text(low, task)} to {score_text(high, task)}")
    horizon = Horizon.of(runs)
    lag = horizon.lag or min(horizon.solved)
    solved, seeds = horizon.solved[lag]
    low, high = stats.binomtest(solved, seeds).proportion_ci(CONFIDENCE)
    return Entry(f"{solved / seeds:.0%} at lag {lag:,}", f"{low:.0%} to {high:.0%}")


def interval_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        entries = {label: _interval_entry(runs, task) for label, runs in results.finals(task).items()}
        title = Entry(task.name, task.metric_label if task.threshold is None else "share of seeds that solve it")
        rows.append(Row(title, [entries.get(label, NOT_RUN) for label in results.labels]))
    caption = "Student's t interval for a mean score; Clopper and Pearson's for the success rate at the horizon."
    return Table("intervals", f"{CONFIDENCE:.0%} confidence intervals over seeds", ["", *results.labels], rows, caption)


def _merit(runs: pd.DataFrame, task: TaskFacts, lag: int | None) -> pd.Series:
    """By seed; higher is better."""
    if lag is None:
        return seed_scores(runs, task) * (1 if task.higher_is_better else -1)
    runs = runs[runs["length"] == lag].set_index("seed")
    steps = (
        runs["solved_step"].astype(float).fillna(runs["steps"]).where(runs["status"] == "solved", runs["max_steps"] + 1)
    )
    return -np.log(steps.astype(float))


def comparison_table(results: Results, task: TaskFacts, number: int) -> Table:
    finals = results.finals(task)
    lags = {label: set(runs["length"]) for label, runs in finals.items()}
    pairs = {}
    for a, b in itertools.combinations(finals, 2):
        if task.threshold is None or lags[a] & lags[b]:
            lag = None if task.threshold is None else max(lags[a] & lags[b])
            first, second = (_merit(finals[label], task, lag) for label in (a, b))
            pairs[a, b] = (first - second).mean(), paired_p(first, second), lag
    entries = {}
    for ((a, b), (lead, _, lag)), p in zip(pairs.items(), holm([p for _, p, _ in pairs.values()])):
        detail = ("p < 0.001" if p < 0.001 else f"p = {p:.2g}") + (f", lag {lag:,}" if lag else "")
        for pair, ahead in (((a, b), lead > 0), ((b, a), lead < 0)):
            clear = p < SIGNIFICANCE
            entries[pair] = Entry("unclear" if not clear else "better" if ahead else "worse", detail, clear and ahead)
    rows = [Row(Entry(a), [entries.get((a, b), Entry("")) for b in finals]) for a in finals]
    what = task.metric_label if task.threshold is None else "log steps until solved, at the longest lag that both ran"
    caption = f"Each row against each column: paired t-tests on {what}, with Holm's correction for {len(pairs)} pairs."
    return Table(
        f"pairs-{number}-{slug(task.name)}", f"Paired comparisons on {task.name}", ["", *finals], rows, caption
    )


def rank_table(results: Results) -> Table | None:
    merits = {}
    for task in results.tasks:
        finals = results.finals(task)
        if len(finals) == len(results.labels):
            merits[task.name] = [
                Horizon.of(runs).lag if task.threshold else _merit(runs, task, None).mean() for runs in finals.values()
            ]
    if len(merits) < 2:
        return None
    ranks = stats.rankdata(-np.array(list(merits.values())), axis=1)
    rows = [Row(Entry(name), [Entry(f"{rank:g}") for rank in own]) for name, own in zip(merits, ranks)]
    rows.append(Row(Entry("Mean rank"), [Entry(f"{rank:.2f}") for rank in ranks.mean(axis=0)], group="Over all tasks"))
    caption = "1 is best, by horizon or by mean score; ties share their ranks."
    if len(results.labels) > 2 and np.ptp(ranks, axis=1).any():
        p = stats.friedmanchisquare(*ranks.T).pvalue
        caption += f" Friedman's test that the architectures are alike gives p = {p:.2g}."
    return Table("ranks", "Rank over tasks", ["", *results.labels], rows, caption)


def inference(results: Results) -> Section:
    several_seeds = results.table("final")["seed"].nunique() > 1
    tables = [interval_table(results)] * several_seeds
    if len(results.labels) > 1:
        tables += filter(None, [rank_table(results)])
        compared = [
            (task, n) for n, task in enumerate(results.tasks, 1) if several_seeds and len(results.finals(task)) > 1
        ]
        tables += [comparison_table(results, *pair) for pair in compared]
    note = "These tests allow for every pair being compared, so they are stricter than the verdicts at the top."
    return Section("Statistics", [note] * several_seeds, tables)
