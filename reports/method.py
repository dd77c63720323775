"""How the figures were measured. The budgets are read from the runs, so the text cannot claim more than was done."""

from collections.abc import Iterable

from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.entries import score_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import SIGNIFICANCE, TIMING_NOISE
from seqlab.reports.text import listed


def _span(values: Iterable[int]) -> Entry:
    numbers = [int(value) for value in values]
    low, high = min(numbers), max(numbers)
    return Entry(f"{low:,}" if low == high else f"{low:,} to {high:,}")


def _budget_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        runs = results.runs[(results.runs["task"] == task.name) & results.runs["hidden"].notna()]
        if runs.empty:
            continue
        finals = runs[runs["role"] == "final"]
        roles = runs.groupby(["label", "length"])["role"]
        trials, seeds = (roles.agg(lambda role, name=name: (role == name).sum()) for name in ("trial", "final"))
        spans = [finals["params"], finals["max_steps"], finals["batch"], trials, seeds]
        rows.append(Row(Entry(task.name), [_span(values) for values in spans]))
    header = ["", "Parameters", "Most steps", "Batch", "Tuning trials", "Seeds"]
    return Table("budgets", "What each network was given", header, rows, "A range spans the networks.")


def _task_paragraph(task: TaskFacts) -> str:
    sentences = [f"Task {task.name}: {task.summary}."]
    sentences.append(f"The trivial baseline ({task.baseline_name}) scores {score_text(task.baseline, task)}.")
    if task.threshold is not None:
        side = "at least" if task.higher_is_better else "below"
        sentences.append(f"Solved means {task.metric_label} {side} {score_text(task.threshold, task)}.")
    sentences += task.notes
    if task.checksum:
        sentences.append(f"SHA-256 of the data: {task.checksum}.")
    return " ".join(sentences)


def _scoring(results: Results) -> str:
    finals = results.table("final")
    tuning = "Settings are chosen on validation data with a seed of their own, then trained afresh for each seed."
    return (
        "For a given seed and batch size, every architecture sees the same batches. "
        f"{tuning if len(finals) < len(results.runs) else 'No setting was tuned.'} "
        "A run keeps the weights that were best on validation data and is scored once on test data. "
        "A run that diverges or finds too little memory counts as a failure, at no better than the trivial baseline; "
        f"{finals['test_score'].isna().sum()} of {len(finals):,} scored runs did. "
        f"A difference is called noise unless Welch's t-test gives p < {SIGNIFICANCE}; "
        f"times must also differ by {TIMING_NOISE:.0%}."
    )


def _horizons(results: Results) -> str:
    return (
        "The memory horizon is the longest lag that most seeds solve within the step budget; ≥ means that the "
        "longest lag tried was solved. One horizon is called longer than another if it is two lags beyond it, or "
        "one lag that all its seeds solve and none of the other's. A run stops once it has solved its task. Tuning "
        "starts anew at each lag, and the trial that solves it soonest wins. Seconds until solved are the steps "
        "taken to meet the threshold on validation data, times the time of a step; a seed that fails counts with "
        "all its steps, which makes the mean a lower bound."
    ) * bool(results.memory_tasks)


def _costs(results: Results) -> str:
    return (
        f"Speed is that of whole training steps on the {listed(results.runs['backend'].unique())} back end, with one "
        "CPU thread, timed in interleaved rounds with nothing else running. It leaves out compiling and warming up, "
        f"which took at most {results.runs['compile_seconds'].max():.1f} s in a run. Peak bytes are measured, and "
        "cover parameters, gradients, optimiser state, a batch and its activations."
    )


def method(results: Results) -> Section:
    paragraphs = [_scoring(results), _horizons(results), _costs(results), *map(_task_paragraph, results.tasks)]
    return Section("Method", list(filter(None, paragraphs)), [_budget_table(results)])


def machine(results: Results) -> Section:
    keys = [key for key in dict.fromkeys(key for source in results.sources for key in source) if key != "study"]
    rows = [Row(Entry(key), [Entry(source.get(key, "–")) for source in results.sources]) for key in keys]
    header = ["", *(source["study"] for source in results.sources)]
    return Section("Machine and versions", tables=[Table("machine", "", header, rows)])
