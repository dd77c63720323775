"""The figures. Each answers one question, which is its title."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator

from seqlab.reports.comparisons import seed_scores
from seqlab.reports.document import Picture
from seqlab.reports.figures.alignment import alignments
from seqlab.reports.figures.canvas import BAND, Canvas, styled
from seqlab.reports.figures.scores import scores_by_seed
from seqlab.reports.figures.sensitivity import length_generalisation, rate_sensitivity
from seqlab.reports.horizons import longest_shared_lag
from seqlab.reports.results import Results

FAINTEST_GRADIENT = 1e-24


def figures(results: Results) -> list[Picture]:
    with styled():
        drawings = score_against_lag, scores_by_seed, learning_curves, gradient_decay, cost_against_length
        pictures = [draw(results) for draw in (*drawings, length_generalisation, rate_sensitivity, alignments)]
    return [picture for picture in pictures if picture]


def score_against_lag(results: Results) -> Picture | None:
    lags = results.runs.groupby("task")["length"].nunique()
    tasks = [
        task for task in results.memory_tasks if lags[task.name] > 1 or not task.point
    ]  # a sweep has its own figure
    if not tasks:
        return None
    canvas = Canvas(results.labels, len(tasks), math_labels=results.math_labels)
    for panel, task in zip(canvas.panels, tasks):
        finals = results.finals(task)
        for label, runs in finals.items():
            scores = {lag: seed_scores(group, task) for lag, group in runs.groupby("length")}
            canvas.line(panel, label, list(scores), list(scores.values()))
        canvas.log_x(panel, sorted({lag for runs in finals.values() for lag in runs["length"]}))
        canvas.score_axis(panel, task, baseline=pd.concat(finals.values())["baseline"].nunique() == 1)
        canvas.name_axes(panel, task.name, "lag (steps)", f"{results.split} {task.metric.label}")
    caption = f"A run stops once it is solved, so scores past that line are not ranked. {BAND}"
    return canvas.finish("score-against-lag", "How far back can each architecture remember?", caption)


def learning_curves(results: Results) -> Picture | None:
    learnt = set(results.runs.loc[(results.runs["role"] == "final") & results.runs["curve"].map(bool), "task"])
    if not (tasks := [task for task in results.tasks if task.name in learnt]):
        return None
    canvas = Canvas(results.labels, len(tasks), math_labels=results.math_labels)
    for panel, task in zip(canvas.panels, tasks):
        finals = results.finals(task)
        lag = longest_shared_lag(finals) if task.threshold else None
        for label, runs in finals.items():
            chosen = runs if lag is None else runs[runs["length"] == lag]
            curves = pd.DataFrame([dict(curve) for curve in chosen["curve"] if curve]).sort_index(axis=1).ffill(axis=1)
            if not curves.empty:
                samples = [curves[step].dropna() for step in curves]
                canvas.line(panel, label, list(curves), samples, markevery=[len(samples) - 1])
        canvas.score_axis(panel, task)
        panel.set_xlim(left=0)
        title = f"{task.name} at lag {lag:,}" if lag else task.name
        canvas.name_axes(panel, title, "training steps", f"validation {task.metric.label}")
    caption = f"A seed that has stopped keeps its last score. {BAND}"
    return canvas.finish("learning-curves", "How quickly does each one learn?", caption)


def gradient_decay(results: Results) -> Picture | None:
    if not results.gradients:
        return None
    task = results.gradients[0].task
    canvas = Canvas(results.labels, 2, math_labels=results.math_labels)
    inits = {}
    for panel, tuned in zip(canvas.panels, (False, True)):
        traces = defaultdict(list)
        for trace in results.gradients:
            if (trace.task, trace.tuned) == (task, tuned):
                traces[trace.label].append(np.maximum(trace.norms, FAINTEST_GRADIENT / 10))
                inits[trace.label] = trace.init
        for label, seeds in traces.items():
            canvas.line(panel, label, np.arange(len(seeds[0])), list(np.transpose(seeds)), markevery=25)
        panel.set_yscale("log")
    top = max(panel.get_ylim()[1] for panel in canvas.panels)
    for panel, title in zip(canvas.panels, ("the usual initialisation", "the settings that were scored")):
        panel.set_ylim(FAINTEST_GRADIENT, top)
        canvas.name_axes(panel, title, "steps back in time", "gradient norm at that input")
    caption = (
        f"The gradient of the last answer's loss on {task}, before any training, in float64. What it does not reach "
        f"cannot be learnt. On the right: {'; '.join(f'{label}, {init}' for label, init in inits.items())}. {BAND}"
    )
    return canvas.finish("gradient-decay", "How fast does the gradient vanish?", caption)


def cost_against_length(results: Results) -> Picture | None:
    timings = [timing for timing in results.timings if timing.purpose == "scaling"]
    if not timings:
        return None
    task, machine = timings[0].task, timings[0].machine
    canvas = Canvas(results.labels, 2, math_labels=results.math_labels)
    speed, memory = canvas.panels
    for label in results.labels:
        by_length = {t.length: t for t in timings if (t.label, t.task, t.machine) == (label, task, machine)}
        if lengths := sorted(by_length):
            canvas.line(speed, label, lengths, [by_length[length].tokens_per_second for length in lengths])
            canvas.line(memory, label, lengths, [[by_length[length].peak_bytes] for length in lengths])
    memory.set_yscale("log")
    memory.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    speed.set_ylim(bottom=0)
    for panel, title, y, unit in ((speed, "speed", "tokens a second", ""), (memory, "memory", "peak bytes", "B")):
        canvas.log_x(panel, sorted({timing.length for timing in timings}))
        canvas.name_axes(panel, title, "sequence length (steps)", y)
        panel.yaxis.set_major_formatter(EngFormatter(unit))
    caption = f"Training steps on {task}, with one CPU thread, on {machine}. Bands span the timing rounds."
    caption += "".join(
        f" {label} ran on {engine}, whose costs these are." for label, engine in results.not_ranked.items()
    )
    return canvas.finish("cost-against-length", "What do longer sequences cost?", caption)
