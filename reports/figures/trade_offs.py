"""Figures of what a score costs, and of how much it depends on tuning and on the length trained at."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from seqlab.reports.document import Picture
from seqlab.reports.figures.canvas import BAND, GREY, Canvas
from seqlab.reports.horizons import telling_lag
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.verdicts import seed_scores


def pareto_front(costs: list[float], merits: list[float]) -> list[int]:
    """The points that no other matches in both and beats in one, cheapest first."""
    front: list[int] = []
    for n in np.lexsort(np.array([np.negative(merits), costs])).tolist():
        if not front or merits[n] > merits[front[-1]] or (costs[n], merits[n]) == (costs[front[-1]], merits[front[-1]]):
            front.append(n)
    return front


def _at_one_lag(results: Results, task: TaskFacts) -> tuple[str, int | None, dict[str, pd.DataFrame]]:
    finals = results.finals(task)
    lag = telling_lag(finals) if task.threshold else None
    chosen = {label: runs if lag is None else runs[runs["length"] == lag] for label, runs in finals.items()}
    return (
        f"{task.name} at lag {lag:,}" if lag else task.name,
        lag,
        {k: runs for k, runs in chosen.items() if len(runs)},
    )


def _fronts(results: Results, cost_of: Callable[..., float | None], axis: str) -> Canvas | None:
    panels = []
    for task in results.tasks:
        title, lag, finals = _at_one_lag(results, task)
        costs = {label: cost for label, runs in finals.items() if (cost := cost_of(task, lag, label, runs))}
        if len(costs) > 1 and max(costs.values()) > 1.1 * min(costs.values()):
            panels.append((task, title, costs, [seed_scores(finals[label], task) for label in costs]))
    if not panels:
        return None
    canvas = Canvas(results.labels, len(panels), math_labels=results.math_labels)
    for panel, (task, title, costs, scores) in zip(canvas.panels, panels):
        x, y = list(costs.values()), [float(own.median()) for own in scores]
        for label, cost, own in zip(costs, x, scores):
            canvas.line(panel, label, [cost], [own], linestyle="none", markersize=7)
            panel.vlines(cost, own.min(), own.max(), canvas.look(label)["color"], linewidth=1)
        front = pareto_front(x, y if task.higher_is_better else [-score for score in y])
        ring: dict[str, Any] = {"marker": "o", "markersize": 14, "markerfacecolor": "none", "drawstyle": "steps-post"}
        panel.plot([x[n] for n in front], [y[n] for n in front], color=GREY, linewidth=1, **ring)
        panel.set_xscale("log" if max(x) > 20 * min(x) else "linear")
        panel.margins(0.1)
        if panel.get_xscale() == "linear":
            panel.set_xlim(0, 1.1 * max(x))  # or a difference of a few per cent would fill the panel
        canvas.score_axis(panel, task)
        canvas.name_axes(panel, title, axis, f"test {task.metric.label}")
    return canvas


FRONT = "Rings mark the Pareto front: no other is as cheap and as good. Points are medians; bars span the seeds."


def score_against_time(results: Results) -> Picture | None:
    def seconds(task: TaskFacts, lag: int | None, label: str, runs: pd.DataFrame) -> float | None:
        timing = results.timed(task, "scored", results.machines[0], lag).get(label) if results.machines else None
        return (
            float(runs["tokens"].median() / np.median(timing.tokens_per_second))
            if timing and label not in results.not_ranked
            else None
        )

    canvas = _fronts(results, seconds, "seconds of training")
    return canvas.finish("score-against-time", "Which is best for its training time?", FRONT) if canvas else None


def score_against_size(results: Results) -> Picture | None:
    canvas = _fronts(
        results, lambda task, lag, label, runs: runs["hidden"].notna().all() and runs["params"].median(), "parameters"
    )
    return canvas.finish("score-against-size", "Which is best for its size?", FRONT) if canvas else None


def rate_sensitivity(results: Results) -> Picture | None:
    trials = results.runs[results.runs["role"] == "trial"]
    tuned = [task for task in results.tasks if trials.loc[trials["task"] == task.name, "learning_rate"].nunique() > 1]
    if not tuned:
        return None
    canvas = Canvas(results.labels, len(tuned), math_labels=results.math_labels)
    for panel, task in zip(canvas.panels, tuned):
        title, lag, _ = _at_one_lag(results, task)
        own = trials[(trials["task"] == task.name) & ((trials["length"] == lag) if lag else True)]
        for label, runs in own.groupby("label"):
            if not task.threshold:  # short trials would look worse than they are beside long ones
                runs = runs[(runs["steps"] == runs["steps"].mode().iloc[0]) | runs["valid_score"].isna()]
            by_rate = runs["valid_score"].astype(float).fillna(task.baseline).groupby(runs["learning_rate"])
            best = by_rate.max() if task.higher_is_better else by_rate.min()
            canvas.line(panel, label, best.index.astype(float), [[score] for score in best])
        panel.set_xscale("log")
        canvas.score_axis(panel, task)
        canvas.name_axes(panel, title, "learning rate", f"validation {task.metric.label}")
    caption = (
        "The best tuning trial at each rate. One that diverged is drawn at the trivial baseline. On a task with a lag, "
        "a trial is stopped once it is slower than one that solved it; on others, trials may be shortened runs."
    )
    return canvas.finish("learning-rate", "How much does the learning rate matter?", caption)


def length_generalisation(results: Results) -> Picture | None:
    columns = results.other_lengths
    finals = results.runs[results.runs["role"] == "final"]
    tested = finals[finals[list(columns.values())].notna().any(axis=1)]
    panels = [
        (task, length)
        for task in results.tasks
        for length in sorted(set(tested.loc[tested["task"] == task.name, "length"]))
    ]
    if not panels:
        return None
    canvas = Canvas(results.labels, len(panels), math_labels=results.math_labels)
    for panel, (task, trained) in zip(canvas.panels, panels):
        runs = finals[(finals["task"] == task.name) & (finals["length"] == trained)]
        keys = {
            length: key
            for length, key in sorted((columns | {trained: "test_score"}).items())
            if runs[key].notna().any()
        }
        for label, own in runs.groupby("label"):
            canvas.line(
                panel, label, list(keys), [own[key].astype(float).fillna(task.baseline) for key in keys.values()]
            )
        canvas.log_x(panel, list(keys))
        canvas.score_axis(panel, task)
        canvas.name_axes(
            panel, f"{task.name}, trained at {trained:,}", "length tested at (steps)", f"test {task.metric.label}"
        )
    return canvas.finish("length-generalisation", "Does what was learnt hold at other lengths?", BAND)


TRADE_OFFS = length_generalisation, score_against_time, score_against_size, rate_sensitivity
