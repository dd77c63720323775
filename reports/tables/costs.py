"""The headline's rows on speed and size."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqlab.reports.document import Entry, Row
from seqlab.reports.horizons import Horizon, solved
from seqlab.reports.results import TOKEN_TIMINGS, Results, TaskFacts, Timing
from seqlab.reports.statistics import Comparison
from seqlab.reports.tables.entries import spread_text, verdict_row
from seqlab.reports.text import figures, with_prefix
from seqlab.reports.verdicts import verb, verdict

SPEED, GENERATING, FOOTPRINT = "Training speed", "Generating", "Footprint"
ALIKE = 1.05  # sizes within this factor count as equal
TIMING_NOISE = 0.1  # by this much a time moves from one process to the next, however steady its rounds


def cost_rows(results: Results) -> Iterator[Row]:
    scored, with_lags = results.one_row_a_task(results.scored_tasks), results.one_row_a_task(results.memory_tasks)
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
    hidden, params = {t.hidden for t in timings.values()}, [t.params for t in timings.values()]
    if len(hidden) == 1:
        return f"{hidden.pop():,} units each"
    return "equal parameters" if max(params) <= ALIKE * min(params) else "as scored"


def _compare_speeds(
    results: Results, speeds: Mapping[str, ArrayLike], shown: Mapping[str, float], resolution: float = 0.0
) -> Comparison:
    """Times vary by factors, so their logarithms are compared."""
    labels = [label for label in speeds if label not in results.not_ranked]
    return Comparison(
        {label: np.log(np.asarray(speeds[label], float)) for label in labels},
        resolution=resolution,
        least_gap=math.log(1 + TIMING_NOISE),
        shown={label: shown[label] for label in labels},
    )


def _unranked(results: Results, entries: dict[str, Entry]) -> dict[str, Entry]:
    return entries | {
        label: entries[label]._replace(detail="not ranked") for label in results.not_ranked if label in entries
    }


def _ranking(comparison: Comparison, said: str) -> str:
    return said if len(comparison.ranked) > 1 else "There are not two to rank."


def _rate_row(results: Results, title: Entry, timings: Mapping[str, Timing], group: str) -> Row:
    rates = {label: np.array(timing.tokens_per_second) for label, timing in timings.items()}
    shown = {label: float(np.median(own)) for label, own in rates.items()}
    entries = {
        label: Entry(
            f"{figures(1e6 / rate)} µs" if group == GENERATING else with_prefix(rate),
            f"± {np.log(rates[label]).std(ddof=1):.0%}",
        )
        for label, rate in shown.items()
    }
    comparison = _compare_speeds(results, rates, shown)

    def won(leaders: list[str], _: str) -> str:
        slowest = comparison.ranked[-1]
        ratio = f"{shown[leaders[0]] / shown[slowest]:.2f}×"
        if comparison.ahead(leaders[0], leaders[-1]):  # all that they share is that the rest are far behind
            return f"{slowest} takes {ratio} as long as {leaders[0]}."
        return f"{verb(leaders, 'is', 'are')} fastest; {slowest} takes {ratio} as long."

    said = _ranking(comparison, verdict(comparison, won, by_seed=False))
    return verdict_row(results, title, _unranked(results, entries), best=comparison.leaders, verdict=said, group=group)


def _solving_row(results: Results, task: TaskFacts, machine: str, where: str) -> Row | None:
    """At the longest lag that most architectures solve, or failing that, the longest that the most of them do."""
    finals = results.finals(task)
    horizons = {label: Horizon.of(runs) for label, runs in finals.items()}
    counts = Counter(lag for horizon in horizons.values() for lag in horizon.counts if horizon.solves(lag))
    if not counts:
        return None
    lag = max(counts, key=lambda lag: (min(counts[lag], len(finals) // 2 + 1), lag))
    entries, seconds, bounded, coarseness = {}, {}, set(), [0.0]
    timings = results.timed(task, "scored", machine, lag)
    for label, all_runs in finals.items():
        runs = all_runs[all_runs["length"] == lag]
        failed = ~solved(runs)
        if not horizons[label].solves(lag):
            entries[label] = Entry("–", "not run" if runs.empty and horizons[label].lag > lag else "not solved")
        elif timing := timings.get(label):
            # A seed that failed would have needed more than all its steps.
            steps = runs["solved_step"].astype(float).mask(failed, runs["max_steps"])
            seconds[label] = steps * timing.tokens_per_step / np.median(timing.tokens_per_second)
            between_checks = min((curve[0][0] for curve in runs["curve"] if curve), default=0)
            coarseness.append(math.log(1 + between_checks / steps.median()))
            value = figures(seconds[label].mean(), 2)
            entries[label] = Entry(value, spread_text(seconds[label], value))
            if failed.any():
                entries[label] = Entry(f"≥ {value}", f"{failed.sum()} of {len(runs)} failed")
                bounded.add(label)
    if not seconds:
        return None
    speeds, shown = {k: 1 / own for k, own in seconds.items()}, {k: 1 / own.mean() for k, own in seconds.items()}
    comparison = replace(_compare_speeds(results, speeds, shown, max(coarseness)), cannot_win=frozenset(bounded))

    def won(leaders: list[str], _: str) -> str:
        slowest = comparison.ranked[-1]
        ratio = f"{'at least ' if slowest in bounded else ''}{shown[leaders[0]] / shown[slowest]:.1f}×"
        return f"{verb(leaders, 'gets', 'get')} there soonest; {slowest} takes {ratio} as long."

    said = _ranking(comparison, verdict(comparison, won))
    title = Entry("Seconds until solved", f"{task.name} at lag {lag:,}{where}")
    entries |= _unranked(results, {label: entries[label] for label in seconds})
    return verdict_row(results, title, entries, best=comparison.leaders, verdict=said, group=SPEED)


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

    fewest, on_params = _smallest({label: params[label] for label in networks}, "has", "have", "fewest")
    ranked = {label: peaks[label] for label in networks if label not in results.not_ranked}
    least, on_bytes = _smallest(ranked, "holds", "hold", "least")
    first, second = Entry("Parameters", task.name), Entry("Peak bytes in training", task.name)
    rows = [
        verdict_row(results, first, sizes, best=fewest, verdict=lead + on_params, group=FOOTPRINT),
        verdict_row(results, second, held, best=least, verdict=lead + on_bytes, group=FOOTPRINT),
    ]
    states = {label: int(run["state_size"]) for label, run in runs.items() if pd.notna(run["state_size"])}
    if states:
        title, (_, said) = Entry("Numbers in the state", task.name), _smallest(states, "carries", "carry", "fewest")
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
    return best, f"{verb(best, singular, plural)} {least}; {largest} {singular} {sizes[largest] / low:.2f}× that."
