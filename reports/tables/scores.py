"""A table for each corpus: every model and mixture, beside the published figures."""

import itertools

import pandas as pd

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.results import MetricFacts, Published, Results, TaskFacts
from seqlab.reports.statistics import Comparison
from seqlab.reports.tables.entries import NOT_RUN, score_entry, score_text
from seqlab.reports.text import listed, slug
from seqlab.reports.verdicts import compare, seed_scores


def score_tables(results: Results) -> list[Table]:
    """Only where there is more to say than the headline does."""
    tables = []
    for number, task in enumerate(results.scored_tasks, 1):
        runs = pd.concat(results.finals(task).values())
        others = [m for m in task.other_metrics if f"test_{m.name}" in runs and runs[f"test_{m.name}"].notna().any()]
        if others or task.published or (runs["arch"] == "mixture").any():
            tables.append(_score_table(results, task, others, f"scores-{number}-{slug(task.name)}"))
    return tables


def _quoted(entry: Published, metric: MetricFacts) -> Entry:
    return Entry(f"{100 * entry.score:g}%" if metric.scale == "percent" else f"{entry.score:g}", entry.source)


def _mean_entry(values: pd.Series, metric: MetricFacts) -> Entry:
    return NOT_RUN if values.isna().any() else Entry(score_text(values.astype(float).mean(), metric))


def _score_table(results: Results, task: TaskFacts, others: list[MetricFacts], name: str) -> Table:
    finals, metric, comparison = results.finals(task), task.metric, compare(results.without_mixtures(), task)
    has_mixtures = len(finals) > len(comparison.samples)  # which are not in the test, so then nothing is bold
    quoted = {entry.label: _quoted(entry, metric) for entry in task.published}
    header = ["", f"Test {metric.label}", *(["Published"] if quoted else [])]
    header += [*(other.label[0].upper() + other.label[1:] for other in others), "Validation", "Parameters"]

    def row(title: Entry, entries: list[Entry], group: str = "") -> Row:
        return Row(title, entries + [NOT_RUN] * (len(header) - 1 - len(entries)), group=group)

    rows = [row(Entry(task.baseline_name, "trivial baseline"), [Entry(score_text(task.baseline, metric))])]
    for label, runs in finals.items():
        first = runs.iloc[0]
        entries = [score_entry(runs, task)._replace(best=label in comparison.leaders and not has_mixtures)]
        if quoted:
            entries.append(quoted.get(label, NOT_RUN))
        entries += [_mean_entry(runs[f"test_{other.name}"], other) for other in others]
        entries += [_mean_entry(runs["valid_score"], metric), Entry(f"{first['params']:,}")]
        recipe = first["mixture"] if isinstance(first["mixture"], str) else ""
        rows.append(row(Entry(label, recipe), entries, group="Mixtures" if first["arch"] == "mixture" else ""))
    rows += [row(Entry(k), [NOT_RUN, entry], group="Published only") for k, entry in quoted.items() if k not in finals]

    caption = "A mixture's weights are fitted on validation data; the first seed's are shown. " if has_mixtures else ""
    caption += _order(task, {label: seed_scores(runs, task).mean() for label, runs in finals.items()}, comparison)
    return Table(name, f"Scores on {task.name}", header, rows, caption.strip())


def _order(task: TaskFacts, means: dict[str, float], comparison: Comparison) -> str:
    """Where our ranking departs from the published one."""
    sign = 1 if task.higher_is_better else -1
    theirs = {entry.label: sign * entry.score for entry in task.published if entry.label in means}
    if len(theirs) < 2:
        return ""
    swaps = []
    for a, b in itertools.permutations(theirs, 2):
        if sign * means[a] > sign * means[b] and theirs[a] < theirs[b]:
            clear = {a, b} <= comparison.samples.keys() and comparison.ahead(a, b)
            swaps.append(f"{a} beats {b}" if clear else f"{a} beats {b} by a margin that may be noise")
    if not swaps:
        return "No pair is in the opposite order to the published one."
    return f"Against the published order, here {listed(swaps)}."
