"""How the figures were measured. The budgets are read from the runs, so the text cannot claim more than was done."""

from collections.abc import Iterable

from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.entries import score_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import SIGNIFICANCE
from seqlab.reports.text import listed


def _span(values: Iterable[int]) -> Entry:
    numbers = [int(value) for value in values]
    low, high = min(numbers), max(numbers)
    return Entry(f"{low:,}" if low == high else f"{low:,} to {high:,}")


def _budget_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        runs = results.runs[results.runs["task"] == task.name]
        finals = runs[runs["role"] == "final"]
        roles = runs.groupby(["label", "length"])["role"]
        trials, seeds = (roles.agg(lambda role, name=name: (role == name).sum()) for name in ("trial", "final"))
        spans = [finals["params"], finals["max_steps"], finals["batch"], trials, seeds]
        rows.append(Row(Entry(task.name), [_span(values) for values in spans]))
    header = ["", "Parameters", "Most steps", "Batch", "Tuning trials", "Seeds"]
    return Table("budgets", "What each architecture was given", header, rows, "A range spans the architectures.")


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


def method(results: Results) -> Section:
    finals = results.runs[results.runs["role"] == "final"]
    tuned = len(finals) < len(results.runs)
    paragraphs = [
        "For a given seed and batch size, every architecture sees the same batches. "
        + (
            "Settings are chosen on validation data with a seed of their own, then trained afresh with each scored seed. "
            if tuned
            else "No setting was tuned. "
        )
        + "A run keeps the weights that were best on validation data and is scored once on test data. "
        f"A run that diverges counts as a failure, at no better than the trivial baseline; {(finals['status'] == 'diverged').sum()} "
        f"of {len(finals):,} scored runs did. A difference is called noise unless Welch's t-test gives p < {SIGNIFICANCE}."
    ]
    if results.memory_tasks:
        paragraphs.append(
            "The memory horizon is the longest lag that most seeds solve within the step budget; ≥ means that the "
            "longest lag tried was solved. One horizon is called longer than another if it is two lags beyond it, or "
            "one lag that all its seeds solve and none of the other's. "
            + ("Each lag is tuned anew, and the trial that solves it soonest wins. " if tuned else "")
            + "A run stops once it has solved its task."
        )
    if chrono := list(finals.loc[finals["init"] == "chrono", "label"].unique()):
        paragraphs.append(
            f"{listed(chrono)} used chrono initialisation in some runs. It is told the length of the sequence, which "
            "the other initialisations are not, and it can move a horizon as much as the architecture does."
        )
    paragraphs.append(
        f"Speed is that of whole training steps on one thread of the {listed(finals['backend'].unique())} back end, timed in "
        "interleaved rounds with nothing else running. Seconds until solved are the steps taken to meet the threshold "
        "on validation data, times that step's time. Neither counts loading or compiling kernels, which took at most "
        f"{results.runs['compile_seconds'].max():.1f} s in a run. Peak bytes are measured, and cover parameters, "
        "gradients, optimiser state, a batch and its activations."
    )
    paragraphs += map(_task_paragraph, results.tasks)
    return Section("Method", paragraphs, [_budget_table(results)])


def machine(results: Results) -> Section:
    keys = [key for key in dict.fromkeys(key for source in results.sources for key in source) if key != "study"]
    rows = [Row(Entry(key), [Entry(source.get(key, "–")) for source in results.sources]) for key in keys]
    header = ["", *(source["study"] for source in results.sources)]
    return Section("Machine and versions", tables=[Table("machine", "", header, rows)])
