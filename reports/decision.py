"""The outcome on a user's own data: the scores in its units, a verdict, and the kept model's mistakes."""

import numpy as np
import pandas as pd

from seqlab.reports import KEPT_FILE
from seqlab.reports.comparisons import compare
from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.figures.mistakes import confusion_figure, forecast_figure
from seqlab.reports.results import KeptModel, MetricFacts, Results, TaskFacts
from seqlab.reports.statistics import CONFIDENCE
from seqlab.reports.tables.entries import NOT_RUN, score_entry, score_text
from seqlab.reports.text import figures, listed, verb, with_prefix


def best_on_validation(finals: dict[str, pd.DataFrame], task: TaskFacts) -> str | None:
    """Models rank by their mean over seeds. A tie goes to the smaller, and one that ever diverged comes last."""

    def merit(label: str) -> tuple[bool, float, float]:
        scores = finals[label]["valid_score"].astype(float)
        return (
            bool(scores.notna().all()),
            scores.mean() * task.sign,
            -finals[label]["file_bytes"].astype(float).fillna(finals[label]["params"]).mean(),
        )

    return max((label for label, runs in finals.items() if runs["valid_score"].notna().any()), key=merit, default=None)


def _is_simple(runs: pd.DataFrame) -> bool:
    return bool(runs["hidden"].isna().all())


def _metrics_in_data_units(task: TaskFacts) -> list[MetricFacts]:
    return list(task.other_metrics) if task.kind in ("forecasting", "regression") else []


def _score_name(task: TaskFacts) -> str:
    return f"scaled {task.metric.label}" if _metrics_in_data_units(task) else task.metric.label


def _table(results: Results, task: TaskFacts, kept: KeptModel) -> Table:
    in_data_units = _metrics_in_data_units(task)
    rows = []
    trivial = [
        Entry(score_text(kept.trivial_scores[m.name], m)) if m.name in kept.trivial_scores else NOT_RUN
        for m in in_data_units
    ]
    rows.append(
        Row(
            Entry(task.baseline_name, "trivial"),
            [*trivial, Entry(score_text(task.baseline, task.metric)), *[NOT_RUN] * 3],
        )
    )
    for label, runs in results.finals(task).items():
        scores = [
            runs.get(f"test_{metric.name}", pd.Series(dtype=float)).astype(float).mean() for metric in in_data_units
        ]
        entries = [
            NOT_RUN if np.isnan(score) else Entry(score_text(score, m)) for score, m in zip(scores, in_data_units)
        ]
        main = score_entry(runs, task)
        valid = runs["valid_score"].astype(float).mean()
        entries += [main, NOT_RUN if np.isnan(valid) else Entry(score_text(valid, task.metric))]
        latency, size = (runs[key].astype(float).min() for key in ("latency_seconds", "file_bytes"))
        entries.append(NOT_RUN if np.isnan(latency) else Entry(f"{figures(1e6 * latency, 2)} µs"))
        entries.append(NOT_RUN if np.isnan(size) else Entry(with_prefix(size, "B")))
        notes = ["baseline"] if _is_simple(runs) else []
        rows.append(Row(Entry(label, ", ".join([*notes, "kept"] if label == kept.label else notes)), entries))
    header = [
        "",
        *(f"Test {metric.label}" for metric in in_data_units),
        f"Test {_score_name(task)}",
        "Validation",
        "One answer",
        "File",
    ]
    caption = f"Means over seeds. A range is the {CONFIDENCE:.0%} interval, for the seeds and the test set together."
    caption += " One answer is the model's own time, without reading its input."
    if in_data_units:
        caption += " RMSE, the root of the mean squared error, is in the data's own units; lower is better."
    return Table("decision", "", header, rows, caption)


def _verdict(results: Results, task: TaskFacts) -> str:
    finals = results.finals(task)
    comparison = compare(results, task)
    networks = [label for label in comparison.ranked if not _is_simple(finals[label])]
    simple = best_on_validation({label: runs for label, runs in finals.items() if label not in networks}, task)
    if len(comparison.cannot_win) == len(finals):
        return f"No model beats the trivial baseline ({task.baseline_name}) on the test data."
    if not networks or simple is None:
        absent = "simple alternative" if networks else "network"
        return f"{comparison.ranked[0]} has the best mean score; there is no {absent} beside it."
    if better := [
        label for label in networks if comparison.ahead(label, simple) and label not in comparison.cannot_win
    ]:
        return f"{verb(better, 'is', 'are')} clearly better than the simple alternative, {simple}."
    said = f"No network is clearly better than the simple alternative, {simple}"
    if worse := [label for label in networks if comparison.ahead(simple, label)]:
        return f"{said}, which is clearly better than {'all of them' if worse == networks else listed(worse)}."
    return f"{said}."


def decision(results: Results) -> Section:
    if not (kept := results.kept):
        return Section("")
    task = next(task for task in results.tasks if task.name == kept.task)
    seed = "" if _is_simple(results.finals(task)[kept.label]) else f" with seed {kept.seed}"
    said = (
        f"{_verdict(results, task)} Validation chose {kept.label}{seed}, whose test {_score_name(task)} is "
        f"{score_text(kept.test_score, task.metric)}. It is saved as {KEPT_FILE}."
    )
    if held := kept.coverage:
        by_step = f" ({min(held):.0%} to {max(held):.0%}, by the step ahead)" if len(held) > 1 else ""
        said += f" Its 90% intervals held {np.mean(held):.0%} of the test values{by_step}."
    return Section("The decision", tables=[_table(results, task, kept)], closing=[said])


def mistakes(results: Results) -> Section:
    if not (kept := results.kept):
        return Section("")
    rows = [
        Row(
            Entry(m.example),
            [Entry(m.right), Entry(m.given), Entry(figures(m.size) if not kept.classes else f"{m.size:.0%}")],
        )
        for m in kept.mistakes
    ]
    header = ["", "Right", "Given", "How sure" if kept.classes else "Error"]
    header = ["", "Actual", "Forecast", "Error"] if kept.forecasts else header
    tables = [Table("mistakes", "The worst mistakes", header, rows)] if rows else []
    pictures = list(filter(None, (forecast_figure(kept), confusion_figure(kept))))
    return Section(f"Where {kept.label} goes wrong on the test data", tables=tables, pictures=pictures)
