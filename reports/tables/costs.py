"""The headline's rows on speed and size."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from seqlab.reports.document import Entry, Row
from seqlab.reports.horizons import horizons_of, solved
from seqlab.reports.results import TOKEN_TIMINGS, Results, TaskFacts, Timing
from seqlab.reports.statistics import Comparison, Sample
from seqlab.reports.tables.entries import verdict_row
from seqlab.reports.text import figures, verb, with_prefix

SPEED, GENERATING, FOOTPRINT = "Training speed", "Generating", "Footprint"
ALIKE = 1.05  # sizes within this factor count as equal
TIMING_NOISE = 0.1  # by this much a time moves from one process to the next, however steady its rounds


def cost_rows(results: Results) -> Iterator[Row]:
    scored = results.one_row_a_task(results.scored_tasks)
    with_lags = results.one_row_a_task(results.memory_tasks)
    places = {machine: f", on {machine}" if len(results.machines) > 1 else "" for machine in results.machines}
    for machine, where in places.items():
        for task in scored or with_lags[:1]:
            shortest = min(int(runs["length"].min()) for runs in results.finals(task).values())
            for purpose in ("scored", "equal-hidden"):
                if timings := results.timed(task, purpose, machine, shortest if task.threshold else None):
                    title = Entry("Tokens a second", f"{task.name}, {_what_is_equal(timings)}{where}")
                    yield _rate_row(results, title, timings, SPEED)
        yield from filter(None, (_solving_row(results, task, machine, where) for task in with_lags))
    for machine, where in places.items():
        for task in scored:
            for purpose, length in sorted(
                {(t.purpose, t.length) for t in results.timings if t.purpose in TOKEN_TIMINGS}
            ):
                if timings := results.timed(task, purpose, machine, length):
                    title = Entry(TOKEN_TIMINGS[purpose][0], f"{task.name}, after {length:,}{where}")
                    yield _rate_row(results, title, timings, GENERATING)


def _what_is_equal(timings: Mapping[str, Timing]) -> str:
    hidden = {t.hidden for t in timings.values()}
    params = [t.params for t in timings.values()]
    if len(hidden) == 1:
        return f"{hidden.pop():,} units each"
    return "equal parameters" if max(params) <= ALIKE * min(params) else "as scored"


def _speed_row(
    results: Results,
    title: Entry,
    entries: dict[str, Entry],
    logs: Mapping[str, Sample],
    group: str,
    bounded: Collection[str] = (),
) -> Row:
    """Times vary by factors, so the logarithms of the speeds are compared. A `bounded` column may be slower still."""
    ranked = {label: sample for label, sample in logs.items() if label not in results.not_ranked}
    comparison = Comparison(ranked, least_gap=math.log(1 + TIMING_NOISE), cannot_win=frozenset(bounded))
    entries |= _unranked(results, {label: entries[label] for label in logs})
    if len(ranked) < 2 or comparison.seeds < 2:
        said = "There are not two to rank." if len(ranked) < 2 else "One seed cannot tell a difference from noise."
        return verdict_row(results, title, entries, best=[], verdict=said, group=group)
    fastest, *_, slowest = comparison.ranked
    gap = comparison.difference(fastest, slowest)
    winners = comparison.winners
    size, low, high = (figures(math.exp(min(value, 99)), 2) for value in (gap.size, gap.low, gap.high))
    ratio = f"at least {low}×" if slowest in bounded else f"{size}× ({low} to {high})"
    said = f"{verb(winners, 'is', 'are')} fastest. " if winners else "" if gap.clear else "No clear difference: "
    said += f"{slowest} takes {ratio} as long as {fastest}."
    return verdict_row(results, title, entries, best=winners, verdict=said, group=group)


def _timed_entry(logs: Sample, text: Callable[[float], str], power: int, unit: str = "") -> Entry:
    """The geometric mean of the speeds, or with a `power` of −1, of the times."""
    ends = sorted(np.exp(power * np.array(logs.interval())))
    # A narrower interval would claim more than one process can show.
    is_wide = math.isfinite(ends[1]) and ends[1] > (1 + TIMING_NOISE) * ends[0]
    interval = f"{text(ends[0])} to {text(ends[1])}" if is_wide else ""
    return Entry(text(math.exp(power * logs.mean)) + unit, interval)


def _unranked(results: Results, entries: dict[str, Entry]) -> dict[str, Entry]:
    return entries | {
        label: entries[label]._replace(detail="not ranked") for label in results.not_ranked if label in entries
    }


def _rate_row(results: Results, title: Entry, timings: Mapping[str, Timing], group: str) -> Row:
    logs = {label: Sample(np.log(timing.tokens_per_second)) for label, timing in timings.items()}
    entries = {
        label: _timed_entry(sample, lambda seconds: figures(1e6 * seconds), -1, " µs")
        if group == GENERATING
        else _timed_entry(sample, with_prefix, 1)
        for label, sample in logs.items()
    }
    return _speed_row(results, title, entries, logs, group)


def _solving_row(results: Results, task: TaskFacts, machine: str, where: str) -> Row | None:
    """The times are at the longest lag that most architectures solve; or else, that the most of them do."""
    finals = results.finals(task)
    horizons = horizons_of(finals)
    counts = Counter(lag for horizon in horizons.values() for lag in horizon.counts if horizon.solves(lag))
    if not counts:
        return None
    lag = max(counts, key=lambda lag: (min(counts[lag], len(finals) // 2 + 1), lag))
    entries = {}
    logs = {}
    bounded = set()
    timings = results.timed(task, "scored", machine, lag)
    for label, all_runs in finals.items():
        runs = all_runs[all_runs["length"] == lag]
        failed = ~solved(runs)
        if not horizons[label].solves(lag):
            entries[label] = Entry("–", "not run" if runs.empty and horizons[label].last_solved > lag else "not solved")
        elif timing := timings.get(label):
            # A seed that failed would have needed more than all its steps.
            steps = runs["solved_step"].astype(float).mask(failed, runs["max_steps"])
            seconds = steps.to_numpy(float) * timing.tokens_per_step / np.median(timing.tokens_per_second)
            between_checks = min((curve[0][0] for curve in runs["curve"] if curve), default=0)
            logs[label] = Sample(-np.log(seconds), resolution=math.log(1 + between_checks / steps.median()))
            entries[label] = _timed_entry(logs[label], lambda time: figures(time, 2), -1)
            if failed.any():
                entries[label] = Entry(f"≥ {entries[label].value}", f"{failed.sum()} of {len(runs)} failed")
                bounded.add(label)
    title = Entry("Seconds until solved", f"{task.name} at lag {lag:,}{where}")
    return _speed_row(results, title, entries, logs, SPEED, bounded) if logs else None


def footprint_rows(results: Results, task: TaskFacts) -> list[Row]:
    runs = {label: runs.loc[runs["length"].idxmin()] for label, runs in results.finals(task).items()}
    runs = {label: run for label, run in runs.items() if run["status"] != "failed"}
    params, peaks = ({label: int(run[key]) for label, run in runs.items()} for key in ("params", "peak_bytes"))
    networks = [label for label, run in runs.items() if pd.notna(run["hidden"])]
    sizes = {
        label: Entry(f"{params[label]:,}", f"{int(run['hidden']):,} units" if label in networks else "counted")
        for label, run in runs.items()
    }
    held = _unranked(results, {label: Entry(with_prefix(peak, "B")) for label, peak in peaks.items()})
    lead = "Of the networks: " if 0 < len(networks) < len(runs) else ""

    _, on_params = _smallest({label: params[label] for label in networks}, "has", "have", "fewest")
    ranked = {label: peaks[label] for label in networks if label not in results.not_ranked}
    least, on_bytes = _smallest(ranked, "holds", "hold", "least")
    first, second = Entry("Parameters", task.name), Entry("Peak bytes in training", task.name)
    rows = [
        verdict_row(results, first, sizes, best=[], verdict=lead + on_params, group=FOOTPRINT),
        verdict_row(results, second, held, best=least, verdict=lead + on_bytes, group=FOOTPRINT),
    ]
    states = {label: int(run["state_size"]) for label, run in runs.items() if pd.notna(run["state_size"])}
    if states:
        title = Entry("Numbers in the state", task.name)
        _, said = _smallest(states, "carries", "carry", "fewest")
        carried = {label: Entry(f"{size:,}") for label, size in states.items()}
        rows.append(verdict_row(results, title, carried, best=[], verdict=said, group=FOOTPRINT))
    return rows


def _smallest(sizes: Mapping[str, int], singular: str, plural: str, least: str) -> tuple[list[str], str]:
    if len(sizes) < 2:
        return [], "There are not two to rank."
    low, largest = max(1, min(sizes.values())), max(sizes, key=lambda label: sizes[label])
    best = [label for label, size in sizes.items() if size <= ALIKE * low]
    if len(best) == len(sizes):
        return [], f"Equal to within {sizes[largest] / low - 1:.1%}."
    if 2 * len(best) > len(sizes):
        return [], f"{largest} {singular} {sizes[largest] / low:.2f}× the {least}."
    return best, f"{verb(best, singular, plural)} {least}; {largest} {singular} {sizes[largest] / low:.2f}× that."
