"""A table for each corpus: every model and mixture, beside the published figures."""

import itertools

import pandas as pd

from seqlab.reports.comparisons import compare, seed_scores
from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.results import MetricFacts, Published, Results, TaskFacts
from seqlab.reports.statistics import Comparison
from seqlab.reports.tables.entries import NOT_RUN, score_entry, score_text
from seqlab.reports.text import figures, listed, slug, verb

CLOSE = 0.02  # a share of the published score


def score_tables(results: Results) -> list[Table]:
    """A task gets a table only where there is more to say than the headline does."""
    tables = []
    for number, task in enumerate(results.scored_tasks, 1):
        runs = pd.concat(results.finals(task).values())
        others = [m for m in task.other_metrics if f"test_{m.name}" in runs and runs[f"test_{m.name}"].notna().any()]
        if others or task.published or task.pass_mark is not None or (runs["arch"] == "mixture").any():
            tables.append(_score_table(results, task, others, f"scores-{number}-{slug(task.name)}"))
    return tables


def _quoted(entry: Published, metric: MetricFacts) -> Entry:
    return Entry(f"{100 * entry.score:g}%" if metric.scale == "percent" else f"{entry.score:g}", entry.source)


def _mean_entry(values: pd.Series, metric: MetricFacts) -> Entry:
    return NOT_RUN if values.isna().any() else Entry(score_text(values.astype(float).mean(), metric))


def _score_table(results: Results, task: TaskFacts, others: list[MetricFacts], name: str) -> Table:
    finals = results.finals(task)
    metric = task.metric
    comparison = compare(results.without_mixtures(), task)
    has_mixtures = len(finals) > len(comparison.samples)  # which are not in the test, so then nothing is bold
    quoted = {entry.label: _quoted(entry, metric) for entry in task.published}
    means = {label: seed_scores(runs, task).mean() for label, runs in finals.items()}
    best = {label: (max if task.higher_is_better else min)(seed_scores(runs, task)) for label, runs in finals.items()}
    by_best_seed = task.pass_mark is not None
    header = [
        "",
        f"{results.split.capitalize()} {metric.label}",
        *(["Best seed"] if by_best_seed else []),
        *(["Published"] if quoted else []),
    ]
    header += [*(other.label[0].upper() + other.label[1:] for other in others), "Validation", "Parameters"]

    def row(title: Entry, entries: list[Entry], group: str = "") -> Row:
        return Row(title, entries + [NOT_RUN] * (len(header) - 1 - len(entries)), group=group)

    rows = [row(Entry(task.baseline_name, "trivial baseline"), [Entry(score_text(task.baseline, metric))])]
    for label, runs in finals.items():
        first = runs.iloc[0]
        entries = [score_entry(runs, task)._replace(best=label in comparison.winners and not has_mixtures)]
        if by_best_seed:
            entries.append(Entry(score_text(best[label], metric)))
        if quoted:
            entries.append(quoted.get(label, NOT_RUN))
        entries += [_mean_entry(runs[f"test_{other.name}"], other) for other in others]
        entries += [_mean_entry(runs["valid_score"], metric), Entry(f"{first['params']:,}")]
        recipe = first["mixture"] if isinstance(first["mixture"], str) else ""
        rows.append(row(Entry(label, recipe), entries, group="Mixtures" if first["arch"] == "mixture" else ""))
    before = [NOT_RUN] * (2 if by_best_seed else 1)
    rows += [row(Entry(k), [*before, entry], group="Published only") for k, entry in quoted.items() if k not in finals]

    caption = "A mixture's weights are fitted on validation data; the first seed's are shown. " if has_mixtures else ""
    caption += _passes(task, best) if by_best_seed else f"{_gaps(task, means)} {_order(task, means, comparison)}"
    return Table(name, f"Scores on {task.name}", header, rows, caption.strip())


def _passes(task: TaskFacts, best: dict[str, float]) -> str:
    """Who reaches the pass mark with their best seed, here and in the paper."""
    assert task.pass_mark is not None
    sign = task.sign
    mark = score_text(task.pass_mark, task.metric)
    ours = [label for label, score in best.items() if sign * score >= sign * task.pass_mark]
    theirs = {
        entry.label: sign * entry.score >= sign * task.pass_mark for entry in task.published if entry.label in best
    }
    said = f"By the best seed, {verb(ours, 'reaches', 'reach') if ours else 'none reaches'} {mark}."
    if differing := [label for label, passed in theirs.items() if passed != (label in ours)]:
        cases = [
            f"{label} {'passes there but not here' if theirs[label] else 'passes here but not there'}"
            for label in differing
        ]
        return f"{said} This disagrees with the published table: {listed(cases)}."
    return f"{said} This agrees with the published table." if theirs else said


def _gaps(task: TaskFacts, means: dict[str, float]) -> str:
    """Where our score departs from the published one by more than a little."""
    said, unlearnt = [], []
    for entry in task.published:
        if entry.label in means and abs(gap := means[entry.label] - entry.score) > CLOSE * abs(entry.score):
            better = task.sign * gap > 0
            said.append(
                f"{entry.label} is {_how_far(means[entry.label], entry.score, task)} {'better' if better else 'worse'}"
            )
            if better and abs(means[entry.label] - task.baseline) <= CLOSE * abs(task.baseline):
                unlearnt.append(entry.label)
    sentence = f"Beside the published figures, {listed(said)}." if said else ""
    return sentence + (f" But {verb(unlearnt, 'only matches', 'only match')} the trivial baseline." if unlearnt else "")


def _how_far(ours: float, theirs: float, task: TaskFacts) -> str:
    low, high = sorted((ours, theirs))
    if task.metric.scale == "percent":
        return f"{100 * (high - low):.1f} points"
    if low <= 0:
        return figures(high - low, 2)
    return f"{figures(high / low, 2)} times" if high >= 2 * low else f"{(high - low) / theirs:.0%}"


def _order(task: TaskFacts, means: dict[str, float], comparison: Comparison) -> str:
    """Where our ranking departs from the published one."""
    sign = task.sign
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
