"""A table for each corpus: every model and mixture, beside the published figures."""

import itertools

import pandas as pd

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.entries import NOT_RUN, SHARES, score_entry, score_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import leaders, seed_scores
from seqlab.reports.text import figures, listed, slug

OTHER_METRICS = {"test_accuracy": "Accuracy", "test_macro_f1": "Macro F1", "test_rmse": "RMSE"}
OTHER_METRICS |= {"test_rouge2": "ROUGE-2", "test_rougeL": "ROUGE-L", "test_unseen_copied": "Unseen words written"}


def score_tables(results: Results) -> list[Table]:
    """Only where there is more to say than the headline does."""
    tables = []
    for number, task in enumerate(results.scored_tasks, 1):
        finals = results.finals(task)
        runs = pd.concat(finals.values())
        others = [key for key in OTHER_METRICS if key in runs and runs[key].notna().any()]
        if others or task.published or (runs["arch"] == "mixture").any():
            tables.append(_score_table(f"scores-{number}-{slug(task.name)}", task, finals, others))
    return tables


def _score_table(name: str, task: TaskFacts, finals: dict[str, pd.DataFrame], others: list[str]) -> Table:
    scores = {label: seed_scores(runs, task) for label, runs in finals.items()}
    best, behind = leaders(scores, task.higher_is_better)
    quoted = {
        entry.label: Entry(f"{100 * entry.score:g}%" if task.metric in SHARES else f"{entry.score:g}", entry.source)
        for entry in task.published
    }
    rows = []
    for label, runs in finals.items():
        first = runs.iloc[0]
        entries = [score_entry(runs, task)._replace(best=bool(behind) and label in best)]
        entries += [quoted.get(label, NOT_RUN)] * bool(quoted)
        entries += [_other_entry(runs[key], key) for key in others]
        valid = runs["valid_score"].astype(float)
        entries += [
            Entry(score_text(valid.mean(), task)) if valid.notna().all() else NOT_RUN,
            Entry(f"{first['params']:,}"),
        ]
        recipe = first["mixture"] if isinstance(first["mixture"], str) else ""
        rows.append(Row(Entry(label, recipe), entries, group="Mixtures" if first["arch"] == "mixture" else ""))

    blanks = [NOT_RUN] * (len(rows[0].entries) - 1)
    rows.insert(
        0, Row(Entry(task.baseline_name, "trivial baseline"), [Entry(score_text(task.baseline, task)), *blanks])
    )
    rows += [
        Row(Entry(label), [NOT_RUN, entry, *blanks[1:]], group="Published only")
        for label, entry in quoted.items()
        if label not in finals
    ]
    header = [
        "",
        f"Test {task.metric_label}",
        *["Published"] * bool(quoted),
        *(OTHER_METRICS[key] for key in others),
        "Validation",
        "Parameters",
    ]
    caption = "A mixture's weights are fitted on validation data; the first seed's are shown. " * any(
        row.group == "Mixtures" for row in rows
    )
    return Table(name, f"Scores on {task.name}", header, rows, (caption + _order(task, scores)).strip())


def _other_entry(values: pd.Series, key: str) -> Entry:
    if values.isna().any():
        return NOT_RUN
    return Entry(figures(values.mean(), 4) if key == "test_rmse" else f"{values.mean():.1%}")


def _order(task: TaskFacts, scores: dict[str, pd.Series]) -> str:
    """Where our ranking departs from the published one."""
    sign = 1 if task.higher_is_better else -1
    theirs = {entry.label: sign * entry.score for entry in task.published if entry.label in scores}
    if len(theirs) < 2:
        return ""
    ours = {label: sign * scores[label].mean() for label in theirs}
    swaps = [
        f"{a} beats {b}" for a, b in itertools.permutations(theirs, 2) if ours[a] > ours[b] and theirs[a] < theirs[b]
    ]
    return (
        f"Against the published order, here {listed(swaps)}."
        if swaps
        else "No pair is in the opposite order to the published one."
    )
