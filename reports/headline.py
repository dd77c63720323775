"""The textbook's table, measured: a column an architecture, and a verdict computed for each row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.entries import NOT_RUN, score_entry, score_text, spread_text
from seqlab.reports.results import Results, TaskFacts, Timing
from seqlab.reports.statistics import Horizon, leaders, seed_scores, timing_leaders
from seqlab.reports.text import figures, listed, with_prefix

MEMORY, SPEED, QUALITY, FOOTPRINT = "Long-term memory", "Training speed", "Expressiveness", "Footprint"
ALIKE = 1.05  # sizes within this factor count as equal


def headline(results: Results) -> Table:
    rows = [_horizon_row(results, task) for task in results.memory_tasks]
    for machine in results.machines:
        where = f", on {machine}" if len(results.machines) > 1 else ""
        rows += _throughput_rows(results, machine, where)
        rows += filter(None, (_solving_row(results, task, machine, where) for task in results.memory_tasks))
    rows += [row for machine in results.machines for row in _generating_rows(results, machine)]
    rows += [_score_row(results, task) for task in results.scored_tasks]
    for task in results.scored_tasks or results.tasks[:1]:
        rows += _footprint_rows(results, task)
    caption = "Bold marks the best, where others are clearly behind. ± is the standard deviation over seeds or rounds."
    if chrono := results.told_the_length:
        caption += f" {_verb(chrono, 'uses', 'use')} chrono initialisation, which is told the sequence's length."
    return Table("headline", results.title, ["", *results.labels], rows, caption)


def _row(
    results: Results, group: str, title: Entry, entries: Mapping[str, Entry], best: list[str], verdict: str
) -> Row:
    marked = best if len(best) < len(entries) else []
    cells = [entries.get(label, NOT_RUN)._replace(best=label in marked) for label in results.labels]
    return Row(title, cells, verdict, group)


def _verb(subjects: list[str], singular: str, plural: str) -> str:
    return f"{listed(subjects)} {singular if len(subjects) == 1 else plural}"


def _no_winner(samples: Mapping[str, object], single: bool) -> str:
    if len(samples) == 1:
        return f"Only {listed(samples)} was measured."
    return (
        "One seed cannot tell a difference from noise."
        if single
        else "No winner: the differences are within the noise."
    )


def _horizon_row(results: Results, task: TaskFacts) -> Row:
    horizons = {label: Horizon.of(runs) for label, runs in results.finals(task).items()}
    entries = {
        label: Entry(
            str(horizon), "{} of {} seeds".format(*horizon.solved[horizon.lag]) if horizon.lag else "none solved"
        )
        for label, horizon in horizons.items()
    }
    top = max(horizons.values(), key=lambda horizon: horizon.lag)
    behind = sorted((label for label in horizons if top.beyond(horizons[label])), key=lambda b: -horizons[b].lag)
    best = [label for label in horizons if label not in behind]
    if not top.lag:
        verdict = "No architecture solves even the shortest lag."
    elif not behind and len(horizons) > 1 and all(horizon.open_ended for horizon in horizons.values()):
        verdict = "No winner: every architecture solves the longest lag tried."
    elif not behind:
        verdict = _no_winner(horizons, top.solved[top.lag][1] == 1)
    else:
        lag = horizons[behind[0]].lag
        runners_up = [label for label in behind if horizons[label].lag == lag]
        rest = (
            _verb(runners_up, "stops", "stop") + f" at {lag:,}"
            if lag
            else _verb(runners_up, "solves", "solve") + " no lag"
        )
        verdict = f"{_verb(best, 'remembers', 'remember')} longest; {rest}."
    return _row(results, MEMORY, Entry(f"Horizon on {task.name}", "longest lag solved"), entries, best, verdict)


def _throughput_rows(results: Results, machine: str, where: str) -> Iterator[Row]:
    for task in results.scored_tasks or results.tasks[:1]:
        shortest = min(int(runs["length"].min()) for runs in results.finals(task).values())
        for purpose in ("scored", "equal-hidden"):
            if timings := results.timed(task, purpose, machine, shortest if task.threshold else None):
                title = Entry("Tokens a second", f"{task.name}, {_what_is_equal(timings)}{where}")
                yield _throughput_row(results, title, timings)


def _generating_rows(results: Results, machine: str) -> Iterator[Row]:
    for task in results.scored_tasks:
        for length in sorted({t.length for t in results.timings if t.purpose == "generating"}):
            if timings := results.timed(task, "generating", machine, length):
                where = f", on {machine}" * (len(results.machines) > 1)
                row = _throughput_row(
                    results, Entry("Time for one more token", f"{task.name}, after {length:,}{where}"), timings
                )
                times = {label: f"{figures(1e6 / np.mean(t.tokens_per_second))} µs" for label, t in timings.items()}
                entries = [
                    entry._replace(value=times.get(label, entry.value))
                    for label, entry in zip(results.labels, row.entries)
                ]
                yield replace(row, entries=entries, group="Generating")


def _what_is_equal(timings: Mapping[str, Timing]) -> str:
    hidden, params = {t.hidden for t in timings.values()}, [t.params for t in timings.values()]
    if len(hidden) == 1:
        return f"{hidden.pop():,} units each"
    return "equal parameters" if max(params) <= ALIKE * min(params) else "as scored"


def _throughput_row(results: Results, title: Entry, timings: Mapping[str, Timing]) -> Row:
    rates = {label: np.array(timing.tokens_per_second) for label, timing in timings.items()}
    entries = {label: Entry(with_prefix(r.mean()), f"± {r.std(ddof=1) / r.mean():.0%}") for label, r in rates.items()}
    best, behind = timing_leaders(rates, higher_is_better=True)
    verdict = _no_winner(rates, False)
    if behind:
        ratio = min(rates[label].mean() for label in best) / rates[behind[-1]].mean()
        verdict = f"{_verb(best, 'is', 'are')} fastest, at {ratio:.1f}× the speed of {behind[-1]}, the slowest."
    return _row(results, SPEED, title, entries, best, verdict)


def _solving_row(results: Results, task: TaskFacts, machine: str, where: str) -> Row | None:
    """At the longest lag that most architectures solve, or failing that, the longest that the most of them do."""
    finals = results.finals(task)
    counts = Counter(
        lag
        for runs in finals.values()
        for lag, (solved, seeds) in Horizon.of(runs).solved.items()
        if 2 * solved > seeds
    )
    if not counts:
        return None
    lag = max(counts, key=lambda lag: (min(counts[lag], len(finals) // 2 + 1), lag))
    entries, seconds = {}, {}
    timings = results.timed(task, "scored", machine, lag)
    for label, all_runs in finals.items():
        runs = all_runs[all_runs["length"] == lag]
        failed = runs["status"] != "solved"
        # A seed that failed would have needed more than all its steps.
        steps = runs["solved_step"].astype(float).fillna(runs["steps"]).mask(failed, runs["max_steps"])
        if Horizon.of(all_runs).lag < lag or failed.mean() >= 0.5:
            entries[label] = Entry("–", "not solved")
        elif timing := timings.get(label):
            seconds[label] = steps * timing.tokens_per_step / np.mean(timing.tokens_per_second)
            value = figures(seconds[label].mean(), 2)
            entries[label] = Entry(value, spread_text(seconds[label], value))
            if failed.any():
                entries[label] = Entry(f"≥ {value}", f"{failed.sum()} of {len(runs)} failed")
    if not seconds:
        return None
    best, behind = timing_leaders(seconds, higher_is_better=False)
    if behind:
        ratio = seconds[behind[-1]].mean() / max(seconds[label].mean() for label in best)
        verdict = f"{_verb(best, 'gets', 'get')} there soonest; {behind[-1]} takes {ratio:.1f}× as long."
    elif len(seconds) == 1 < len(entries):
        verdict = f"Only {best[0]} solves it."
    else:
        verdict, best = _no_winner(seconds, min(map(len, seconds.values())) == 1), []
    title = Entry("Seconds until solved", f"{task.name} at lag {lag:,}{where}")
    return _row(results, SPEED, title, entries, best, verdict)


def _score_row(results: Results, task: TaskFacts) -> Row:
    finals = results.finals(task)
    scores = {label: seed_scores(runs, task) for label, runs in finals.items()}
    best, behind = leaders(scores, task.higher_is_better)
    sign = 1 if task.higher_is_better else -1
    if sign * scores[best[0]].mean() <= sign * task.baseline:
        verdict, best = "No architecture beats the trivial baseline.", []
    elif behind:
        runner_up = f"{behind[0]} follows with {score_text(scores[behind[0]].mean(), task)}"
        verdict = f"{_verb(best, 'is best', 'are best, within the noise of each other')}; {runner_up}."
    else:
        verdict = _no_winner(scores, min(map(len, scores.values())) == 1)
    direction = "higher" if task.higher_is_better else "lower"
    title = Entry(
        f"{task.metric_label[0].upper()}{task.metric_label[1:]} on {task.name}",
        f"{direction} is better; {task.baseline_name}: {score_text(task.baseline, task)}",
    )
    return _row(
        results, QUALITY, title, {label: score_entry(runs, task) for label, runs in finals.items()}, best, verdict
    )


def _footprint_rows(results: Results, task: TaskFacts) -> list[Row]:
    runs = {label: runs.loc[runs["length"].idxmin()] for label, runs in results.finals(task).items()}
    runs = {label: run for label, run in runs.items() if run["status"] != "failed"}
    params, peaks = ({label: int(run[key]) for label, run in runs.items()} for key in ("params", "peak_bytes"))
    networks = [label for label, run in runs.items() if pd.notna(run["hidden"])]
    sizes = {
        label: Entry(f"{params[label]:,}", f"{int(run['hidden']):,} units" if label in networks else "counted")
        for label, run in runs.items()
    }
    held = {label: Entry(with_prefix(peak, "B")) for label, peak in peaks.items()}
    lead = "Of the networks: " * (0 < len(networks) < len(runs))
    rows = [
        _row(
            results,
            FOOTPRINT,
            Entry("Parameters", task.name),
            sizes,
            *_smallest({label: params[label] for label in networks}, "has", "have", "fewest"),
        ),
        _row(
            results,
            FOOTPRINT,
            Entry("Peak bytes in training", task.name),
            held,
            *_smallest({label: peaks[label] for label in networks}, "holds", "hold", "least"),
        ),
    ]
    return [replace(row, verdict=lead + row.verdict) for row in rows]


def _smallest(sizes: Mapping[str, int], singular: str, plural: str, least: str) -> tuple[list[str], str]:
    if not sizes:
        return [], "There is no network to compare."
    low, largest = max(1, min(sizes.values())), max(sizes, key=lambda label: sizes[label])
    best = [label for label, size in sizes.items() if size <= ALIKE * low]
    if len(sizes) == 1:
        return [], _no_winner(sizes, False)
    if len(best) == len(sizes):
        return [], f"Equal to within {sizes[largest] / low - 1:.1%}."
    return best, f"{_verb(best, singular, plural)} {least}; {largest} {singular} {sizes[largest] / low:.1f}× that."
