"""The textbook's table, measured: a column an architecture, and a verdict computed for each row."""

from dataclasses import replace

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.horizons import Horizon, improving
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.tables.costs import cost_rows, footprint_rows
from seqlab.reports.tables.entries import PENDING, score_entry, score_text, verdict_row
from seqlab.reports.tables.headings import heading_details
from seqlab.reports.text import listed
from seqlab.reports.verdicts import compare, verb, verdict

MEMORY, QUALITY = "Long-term memory", "Expressiveness"
MANY = 4  # leaders, beyond which it is shorter to name the others
STILL_IMPROVING = "†"


def headline(results: Results) -> Table:
    rows = [task_row(results, task) for task in results.memory_tasks]
    rows += cost_rows(results)
    rows += [task_row(results, task) for task in results.scored_tasks]
    for task in results.one_row_a_task(results.scored_tasks or results.tasks)[: None if results.scored_tasks else 1]:
        rows += [] if results.is_pending(task) else footprint_rows(results, task)

    sentences = ["Bold: clearly ahead of all that are not bold. ± is the standard deviation over seeds or rounds."]
    if any(STILL_IMPROVING in entry.value for row in rows for entry in row.entries):
        sentences.append(f"{STILL_IMPROVING} At the next lag it was still improving when its steps ran out.")
    if chrono := results.told_the_length:
        sentences.append(f"{verb(chrono, 'uses', 'use')} chrono initialisation, which is told the sequence's length.")
    for engine in dict.fromkeys(results.not_ranked.values()):
        labels = [label for label, own in results.not_ranked.items() if own == engine]
        sentences.append(f"{listed(labels)} ran on {engine}: speed and bytes there are {engine}'s, and are not ranked.")
    header = ["", *results.labels]
    return Table("headline", results.title, header, rows, " ".join(sentences), heading_details(results))


def task_row(results: Results, task: TaskFacts) -> Row:
    """A row that is not complete has no verdict yet."""
    row = _score_row(results, task) if task.threshold is None else _horizon_row(results, task)
    if not results.is_pending(task):
        return row
    entries = [
        PENDING if (label, task.name) in results.pending else entry._replace(best=False)
        for label, entry in zip(results.labels, row.entries)
    ]
    return replace(row, entries=entries, verdict="")


def _horizon_row(results: Results, task: TaskFacts) -> Row:
    horizons, entries, unsettled = {}, {}, set()
    for label, runs in results.finals(task).items():
        horizon = horizons[label] = Horizon.of(runs)
        passed, seeds = horizon.counts[horizon.lag or min(horizon.counts)]
        if improving(runs[runs["length"] == horizon.failed_at], task):
            unsettled.add(label)
        mark = STILL_IMPROVING if label in unsettled else ""
        entries[label] = Entry(f"{horizon}{mark}", f"{passed} of {seeds} seeds" if passed else "none solved")

    def won(leaders: list[str], follower: str) -> str:
        lag = horizons[follower].lag
        followers = [label for label in horizons if horizons[label].lag == lag]
        rest = (
            f"{verb(followers, 'stops', 'stop')} at {lag:,}" if lag else f"{verb(followers, 'solves', 'solve')} no lag"
        )
        within = " within these steps" if unsettled & set(followers) else ""
        return f"{verb(leaders, 'remembers', 'remember')} longest; {rest}{within}."

    comparison = compare(results, task)
    if not any(horizon.lag for horizon in horizons.values()):
        said = "No architecture solves even the shortest lag."
    elif len(horizons) > 1 and not any(horizon.failed_at for horizon in horizons.values()):
        said = "No winner: every architecture solves the longest lag tried."
    else:
        said = verdict(comparison, won)
    title = Entry(f"Horizon on {task.name}", "longest lag solved")
    return verdict_row(results, title, entries, best=comparison.leaders, verdict=said, group=MEMORY)


def _score_row(results: Results, task: TaskFacts) -> Row:
    entries = {label: score_entry(runs, task) for label, runs in results.finals(task).items()}
    comparison, metric = compare(results, task), task.metric

    def won(leaders: list[str], follower: str) -> str:
        lead = verb(leaders, "is best", "are ahead of the rest")
        if len(leaders) > MANY and len(rest := comparison.ranked[len(leaders) :]) < len(leaders):
            return f"No single winner; {verb(rest, 'is', 'are')} clearly behind all the others."
        if follower in comparison.cannot_win:
            return f"{lead}; no other beats the trivial baseline."
        return f"{lead}; {follower} follows with {entries[follower].value}."

    all_lose = len(comparison.cannot_win) == len(entries)
    said = "No architecture beats the trivial baseline." if all_lose else verdict(comparison, won)
    direction = "higher" if task.higher_is_better else "lower"
    title = Entry(
        f"{metric.label[0].upper()}{metric.label[1:]} on {task.name}",
        f"{direction} is better; {task.baseline_name}: {score_text(task.baseline, metric)}",
    )
    return verdict_row(results, title, entries, best=comparison.leaders, verdict=said, group=QUALITY)
