"""The textbook's table, measured: a column an architecture, and a verdict computed for each row."""

from dataclasses import replace

from seqlab.reports.comparisons import compare
from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.horizons import horizons_of, improving
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import CONFIDENCE
from seqlab.reports.tables.costs import cost_rows, footprint_rows
from seqlab.reports.tables.entries import PENDING, score_entry, score_text, verdict_row
from seqlab.reports.tables.headings import heading_details
from seqlab.reports.text import listed, verb
from seqlab.reports.verdicts import verdict

MEMORY, QUALITY = "Long-term memory", "Expressiveness"
STILL_IMPROVING = "†"


def headline(results: Results) -> Table:
    rows = [task_row(results, task) for task in results.memory_tasks]
    rows += cost_rows(results)
    rows += [task_row(results, task) for task in results.scored_tasks]
    for task in results.one_row_a_task(results.scored_tasks or results.tasks)[: None if results.scored_tasks else 1]:
        rows += [] if results.is_pending(task) else footprint_rows(results, task)

    sentences = ["A pilot: every score is on validation data."] if results.pilot else []
    bold = (
        f"clearly ahead of {results.reference} in score" if results.reference else "clearly ahead of all that are not"
    )
    sentences.append(f"Bold is {bold}. A range under a figure is its {CONFIDENCE:.0%} interval.")
    if any(STILL_IMPROVING in entry.value for row in rows for entry in row.entries):
        sentences.append(f"{STILL_IMPROVING} At the next lag it was still improving when its steps ran out.")
    if chrono := results.told_the_length:
        sentences.append(f"{verb(chrono, 'uses', 'use')} chrono initialisation, which is told the sequence's length.")
    for engine in dict.fromkeys(results.not_ranked.values()):
        labels = [label for label, used in results.not_ranked.items() if used == engine]
        sentences.append(f"{listed(labels)} ran on {engine}: speed and bytes there are {engine}'s, and are not ranked.")
    header = ["", *results.labels]
    return Table("headline", results.title, header, rows, " ".join(sentences), heading_details(results))


def task_row(results: Results, task: TaskFacts) -> Row:
    """A row that is not complete has no verdict yet."""
    if not results.finals(task):
        return Row(Entry(task.name), [PENDING] * len(results.labels), group=MEMORY if task.threshold else QUALITY)
    row = _score_row(results, task) if task.threshold is None else _horizon_row(results, task)
    if not results.is_pending(task):
        return row
    entries = [
        PENDING if (label, task.name) in results.pending else entry._replace(best=False)
        for label, entry in zip(results.labels, row.entries)
    ]
    return replace(row, entries=entries, verdict="")


def _horizon_row(results: Results, task: TaskFacts) -> Row:
    entries = {}
    finals = results.finals(task)
    for label, horizon in horizons_of(finals).items():
        runs = finals[label]
        mark = STILL_IMPROVING if improving(runs[runs["length"] == horizon.failed_at], task) else ""
        entries[label] = Entry(f"{horizon}{mark}", horizon.interval_text)
    return _row(results, task, Entry(f"Horizon on {task.name}", "the lag that half the runs solve"), entries, MEMORY)


def _score_row(results: Results, task: TaskFacts) -> Row:
    entries = {label: score_entry(runs, task) for label, runs in results.finals(task).items()}
    metric = task.metric
    direction = "higher" if task.higher_is_better else "lower"
    title = Entry(
        f"{metric.label[0].upper()}{metric.label[1:]} on {task.name}",
        f"{direction} is better; {task.baseline_name}: {score_text(task.baseline, metric)}",
    )
    return _row(results, task, title, entries, QUALITY)


def _row(results: Results, task: TaskFacts, title: Entry, entries: dict[str, Entry], group: str) -> Row:
    best = compare(results, task).winners
    said = verdict(results, task)
    return verdict_row(results, title, entries, best=best, verdict=said, group=group)
