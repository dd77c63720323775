"""How the figures were measured. The budgets are read from the runs, so the text cannot claim more than was done."""

import math
from collections.abc import Iterable
from typing import Any

from seqlab.reports.document import Entry, Row, Section, Table
from seqlab.reports.horizons import TUNING_LUCK
from seqlab.reports.results import TOKEN_TIMINGS, Results, TaskFacts
from seqlab.reports.statistics import CONFIDENCE, FALSE_VERDICTS
from seqlab.reports.tables.costs import TIMING_NOISE
from seqlab.reports.tables.entries import NOT_RUN, score_text
from seqlab.reports.text import listed

OPTIMISERS = {"adam": "Adam", "sgd": "SGD", "soap": "SOAP", "muon": "Muon"}


def _span(values: Iterable[int]) -> Entry:
    numbers = [int(value) for value in values]
    if not numbers:
        return NOT_RUN
    low = min(numbers)
    high = max(numbers)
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
        budgets = (finals["tuning_budget"] * finals["max_steps"]).dropna()
        spans = [finals["params"], finals["max_steps"], finals["batch"], budgets, trials, seeds]
        rows.append(Row(Entry(task.name), [_span(values) for values in spans]))
    header = ["", "Parameters", "Most steps", "Batch", "Steps for tuning", "Tuning trials", "Seeds"]
    return Table("budgets", "What each network was given", header, rows, "A range spans the networks and the lags.")


def _task_paragraph(task: TaskFacts) -> str:
    sentences = [f"Task {task.name}: {task.summary}."]
    sentences.append(f"The trivial baseline ({task.baseline_name}) scores {score_text(task.baseline, task.metric)}.")
    if task.threshold is not None:
        side = "at least" if task.higher_is_better else "below"
        sentences.append(f"Solved means {task.metric.label} {side} {score_text(task.threshold, task.metric)}.")
    sentences += task.notes
    if task.checksum:
        sentences.append(f"SHA-256 of the data: {task.checksum}.")
    return " ".join(sentences)


def _scoring(results: Results) -> str:
    finals = results.distinct_runs("final")
    scored = "; this pilot read no test data" if results.pilot else " and is scored once on test data"
    return (
        "For a given seed and batch size, every architecture sees the same batches. "
        f"A run keeps the weights that were best on validation data{scored}. "
        "A run that diverges or finds too little memory counts as a failure, at no better than the trivial baseline; "
        f"{finals['test_score'].isna().sum()} of {len(finals):,} scored runs did."
    )


def _recipe(results: Results) -> str:
    networks = [settings for settings in results.runs.query("role == 'final'")["settings"] if "optimiser" in settings]
    if not networks:
        return ""

    def all_of(key: str) -> list[Any]:
        return sorted({settings.get(key, 0) for settings in networks})

    optimisers = listed((OPTIMISERS.get(name, name) for name in all_of("optimiser")), "or")
    warm_up = listed((f"{share:.0%}" for share in all_of("warmup")), "or")
    return (
        f"Networks are trained with {optimisers}. The learning rate's schedule is {listed(all_of('schedule'), 'or')}, "
        + (f"after a warm-up over {warm_up} of the steps." if any(all_of("warmup")) else "with no warm-up.")
    )


def _tuning(results: Results) -> str:
    if not (results.runs["role"] == "trial").any():
        return "No setting was tuned."
    return (
        "Settings are chosen on validation data with a seed of their own, then trained afresh for each seed. "
        "tuning.csv has every trial, with the steps that it took. Trials that stop early leave room for more, so "
        "their number can differ where the budget of steps does not."
    )


def _verdicts(results: Results) -> str:
    asked = (
        f"Each column is compared with {results.reference}."
        if results.reference
        else ("A tier has the best column that is left, and all those that it is not clearly ahead of.")
    )
    text = (
        f"A figure's interval is Student's, at {CONFIDENCE:.0%}. A difference is clear if its interval leaves out 0. "
        "That one is Welch's, or paired by seed where that is sharper. It is wider, so that among equal columns at "
        f"most {FALSE_VERDICTS:.0%} of rows have a clear difference. {asked} Times must also differ by "
        f"{TIMING_NOISE:.0%}. The order at a smaller budget is read from validation data. Seeds vary the initial "
        "weights and the batches, not the data that are scored."
    )
    if any(map(len, results.runs["block_scores"])):
        return text + " So the test set's own uncertainty is added, from how each difference varies over blocks of it."
    return text


def _seeds(results: Results) -> str:
    if results.rounds == 1:
        return ""
    finals = results.distinct_runs("final")
    return (
        f"Seeds come in at most {results.rounds} rounds, and the intervals of differences allow for that. A column "
        "gets another round while, on validation data, it is not told from the one that it is compared with and "
        "still could be. On a task with a lag a round has new seeds and a new tuning; on others it doubles the seeds. "
        + (
            ""
            if results.extra is None
            else f"They may add {results.extra:.0%} to the FLOPs, cheapest questions first. "
        )
        + f"Later rounds made {(finals['round'] > 1).sum():,} of the {len(finals):,} scored runs."
    )


def _horizons(results: Results) -> str:
    if not results.memory_tasks:
        return ""
    return (
        "The memory horizon is the lag at which half the runs solve the task within the step budget"
        f"{'' if results.pilot else ', on both validation and test data'}. Each seed's is placed between the lags "
        "that it solved and failed, and the figure is their geometric mean; ≥ means that it lies beyond the longest "
        "lag offered. Its interval counts the seeds, the gap between two lags, and the luck of tuning, taken as a "
        f"factor of at least {math.exp(TUNING_LUCK):.1f} in each round. "
        "A run stops once it has solved its task. Each lag is tuned, and the trial that solves it soonest "
        "wins. Seconds until solved are the steps taken to meet the threshold on validation data, times the time of "
        "a step; a seed that fails counts with all its steps, which makes their geometric mean a lower bound."
    )


def _costs(results: Results) -> str:
    text = (
        f"Speed is the geometric mean over interleaved rounds of whole training steps on the "
        f"{listed(results.runs['backend'].dropna().unique())} back end, with one CPU thread and nothing else running. "
        f"It leaves out compiling and warming up, which took at most {results.runs['compile_seconds'].max():.1f} s in "
        "a run. Peak bytes are measured, and cover parameters, gradients, optimiser state, a batch and its activations."
    )
    for purpose, (title, meaning) in TOKEN_TIMINGS.items():
        if any(timing.purpose == purpose for timing in results.timings):
            text += f" The {title.lower()} is {meaning}."
    if "PyTorch" in results.not_ranked.values():
        text += (
            " A PyTorch module has seqlab's input encoding, head and optimiser. It has no state to carry along a text, "
            "so it reads one in windows that overlap by half."
        )
    return text


def method(results: Results) -> Section:
    paragraphs = [
        _scoring(results),
        _recipe(results),
        _tuning(results),
        _verdicts(results),
        _seeds(results),
        _horizons(results),
        _costs(results),
        *map(_task_paragraph, results.one_row_a_task(results.tasks)),
    ]
    return Section("Method", list(filter(None, paragraphs)), [_budget_table(results)])


def machine(results: Results) -> Section:
    keys = [key for key in dict.fromkeys(key for source in results.sources for key in source) if key != "study"]
    rows = [Row(Entry(key), [Entry(source.get(key, "–")) for source in results.sources]) for key in keys]
    header = ["", *(source["study"] for source in results.sources)]
    return Section("Machine and versions", tables=[Table("machine", "", header, rows)])
