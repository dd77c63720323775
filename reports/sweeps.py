"""Score against a swept setting, as a table and as a figure."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from seqlab.reports.comparisons import seed_scores
from seqlab.reports.document import Entry, Picture, Row, Section, Table
from seqlab.reports.figures.canvas import BAND, Canvas, styled
from seqlab.reports.horizons import longest_shared_lag
from seqlab.reports.results import Results, TaskFacts, row_name, setting_text
from seqlab.reports.tables.entries import NOT_RUN, score_entry
from seqlab.reports.text import printable, slug

STATE_SETTINGS = ("hidden", "params", "key_size", "heads", "layers", "window")


class Sweep(NamedTuple):
    """One setting's values, with everything else held still."""

    title: str
    key: str
    tasks: dict[Any, TaskFacts]  # by value
    runs: dict[Any, dict[str, pd.DataFrame]]  # by value, and then by architecture


def sweeps(results: Results) -> Iterator[Sweep]:
    """Against the first setting of each sweep."""
    groups: dict[tuple[str, str, str], dict[Any, TaskFacts]] = defaultdict(dict)
    for task in results.tasks:
        if task.point:
            (key, value), *others = task.point
            groups[row_name(task.task, task.variant, tuple(others)), key, task.metric.name][value] = task
    for (title, key, _), tasks in groups.items():
        runs = {value: results.finals(task) for value, task in tasks.items()}
        if next(iter(tasks.values())).threshold and key != "length":
            lag = longest_shared_lag(
                {f"{value} {label}": column_runs for value in runs for label, column_runs in runs[value].items()}
            )
            title += f" at lag {lag:,}"
            for value, finals in runs.items():
                runs[value] = {
                    label: column_runs[column_runs["length"] == lag]
                    for label, column_runs in finals.items()
                    if lag in set(column_runs["length"])
                }
        yield Sweep(title, key, tasks, runs)


def _table(results: Results, sweep: Sweep, number: int) -> Table:
    rows = []
    for value, task in sweep.tasks.items():
        entries = {label: score_entry(runs, task) for label, runs in sweep.runs[value].items()}
        rows.append(
            Row(Entry(setting_text(sweep.key, value)), [entries.get(label, NOT_RUN) for label in results.labels])
        )
    title = f"{results.split.capitalize()} {task.metric.label} against {sweep.key} on {sweep.title}"
    caption = "Means over seeds, with their intervals. Each value is tuned afresh."
    return Table(f"sweep-{number}-{slug(sweep.key)}", title, ["", *results.labels], rows, caption)


def _figure(results: Results, found: list[Sweep]) -> Picture:
    canvas = Canvas(results.labels, len(found), math_labels=results.math_labels)
    for panel, sweep in zip(canvas.panels, found):
        values = list(sweep.tasks)
        numbers = all(type(value) in (int, float) for value in values)
        places = {value: value for value in sorted(values)} if numbers else {v: n for n, v in enumerate(values)}
        for label in results.labels:
            if reached := [value for value in places if label in sweep.runs[value]]:
                scores = [seed_scores(sweep.runs[value][label], sweep.tasks[value]) for value in reached]
                canvas.line(panel, label, [places[value] for value in reached], scores)
        if not numbers:
            panel.set_xticks(list(places.values()), [printable(str(value)) for value in values])
        elif min(values) > 0 and max(values) >= 4 * min(values):
            canvas.log_x(panel, sorted(values))
        elif len(values) <= 8:
            panel.set_xticks(values)
        tasks = list(sweep.tasks.values())
        canvas.score_axis(panel, tasks[0], baseline=len({task.baseline for task in tasks}) == 1)
        canvas.name_axes(panel, sweep.title, sweep.key, f"{results.split} {tasks[0].metric.label}")
    keys = " and ".join(dict.fromkeys(sweep.key for sweep in found))
    return canvas.finish("sweep", f"How does the score depend on {keys}?", BAND)


def _state_figure(results: Results) -> Picture | None:
    """If a sweep moves the size of the state: a panel for each value of the settings that do not."""
    swept = [task for task in results.tasks if task.point and task.threshold is None]
    if not any(key in STATE_SETTINGS for task in swept for key, _ in task.point):
        return None
    panels: dict[str, list[TaskFacts]] = defaultdict(list)
    for task in swept:
        panels[row_name(task.task, task.variant, tuple(p for p in task.point if p[0] not in STATE_SETTINGS))].append(
            task
        )
    canvas = Canvas(results.labels, len(panels), math_labels=results.math_labels)
    for panel, (title, tasks) in zip(canvas.panels, panels.items()):
        for label in results.labels:
            cells = [(runs, task) for task in tasks if (runs := results.finals(task).get(label)) is not None]
            scores = {
                runs["state_size"].iloc[0]: seed_scores(runs, task)
                for runs, task in cells
                if runs["state_size"].notna().all()
            }
            if scores:
                canvas.line(panel, label, sorted(scores), [scores[size] for size in sorted(scores)])
        panel.set_xscale("log")
        canvas.score_axis(panel, tasks[0])
        canvas.level(panel, tasks[0].baseline, "trivial", ":")
        canvas.name_axes(panel, title, "numbers in the state", f"{results.split} {tasks[0].metric.label}")
    caption = f"Attention's state is every key and value so far. {BAND}"
    return canvas.finish("score-against-state", "How large a state does it take?", caption) if canvas.drawn else None


def sweep_section(results: Results) -> Section:
    found = list(sweeps(results))
    with styled():
        pictures = list(filter(None, (_figure(results, found), _state_figure(results)))) if found else []
    return Section(
        "Sweeps", tables=[_table(results, s, number) for number, s in enumerate(found, 1)], pictures=pictures
    )
