"""Score against the FLOPs of training, wherever a sweep changes the models' size: a frontier for each column."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import LogFormatterSciNotation

from seqlab.reports.comparisons import seed_scores
from seqlab.reports.document import Entry, Picture, Row, Section, Table
from seqlab.reports.figures.canvas import MOST_BANDS, Canvas, styled
from seqlab.reports.frontiers import FEWEST_SIZES, Frontier, crossings
from seqlab.reports.results import Results, TaskFacts, row_name
from seqlab.reports.statistics import CONFIDENCE
from seqlab.reports.tables.entries import NOT_RUN, score_text
from seqlab.reports.text import figures, listed

SIZE_SETTINGS = ("params", "hidden", "layers")


class Panel(NamedTuple):
    title: str
    task: TaskFacts
    points: dict[str, pd.DataFrame]  # of each network: `flops`, `score` and `size`, the place in the sweep
    levels: dict[str, float]  # the scores of models that are counted, and have no FLOPs to speak of

    def frontiers(self) -> dict[str, Frontier]:
        enough = {label: points for label, points in self.points.items() if points["size"].nunique() >= FEWEST_SIZES}
        return {label: Frontier.fit(points["flops"], points["score"]) for label, points in enough.items()}


def _panels(results: Results) -> Iterator[Panel]:
    groups: dict[str, list[TaskFacts]] = defaultdict(list)
    for task in results.scored_tasks:
        if len(rest := tuple(part for part in task.point if part[0] not in SIZE_SETTINGS)) < len(task.point):
            groups[row_name(task.task, task.variant, rest)].append(task)
    for title, tasks in groups.items():
        points: dict[str, list[tuple[float, float, int]]] = defaultdict(list)
        levels = {}
        for size, task in enumerate(tasks):
            for label, runs in results.finals(task).items():
                scores = seed_scores(runs, task)
                if runs["hidden"].isna().all():
                    levels[label] = float(scores.mean())
                elif (flops := runs["flops"].astype(float).max()) > 0:  # a run that diverged was given as many
                    points[label] += [(flops, score, size) for score in scores]
        tables = {label: pd.DataFrame(rows, columns=["flops", "score", "size"]) for label, rows in points.items()}
        if any(table["flops"].nunique() > 1 for table in tables.values()):
            yield Panel(
                title, tasks[0], {k: table for k, table in tables.items() if table["flops"].nunique() > 1}, levels
            )


def _figure(results: Results, panels: list[Panel]) -> Picture:
    canvas = Canvas(results.labels, len(panels), height=4.4, math_labels=results.math_labels)
    for axes, panel in zip(canvas.panels, panels):
        frontiers = panel.frontiers()
        for label, points in panel.points.items():
            look = canvas.drawn[label] = canvas.look(label)
            axes.plot(points["flops"], points["score"], **look)[0].set(linestyle="none", markersize=4.5)
            if frontier := frontiers.get(label):
                flops = np.geomspace(points["flops"].min(), points["flops"].max())
                axes.plot(flops, frontier.at(flops), **look)[0].set(marker="none", linewidth=1.5)
                if len(frontiers) <= MOST_BANDS:
                    axes.fill_between(flops, *frontier.band(flops), color=look["color"], alpha=0.16, linewidth=0)
        for label, score in panel.levels.items():
            canvas.level(axes, score, label, "--")
        axes.set_xscale("log")
        canvas.score_axis(axes, panel.task)
        canvas.name_axes(axes, panel.title, "FLOPs of training", f"{results.split} {panel.task.metric.label}")
        axes.xaxis.set_major_formatter(LogFormatterSciNotation())
        for text in axes.get_xticklabels():
            text.set_parse_math(True)
    caption = (
        f"A mark for each seed. A line is a fit of floor + scale × FLOPs^−exponent, in its {CONFIDENCE:.0%} band. "
        "FLOPs are 6 for each token and each weight that multiplies it, and 6 for each number in the state."
    )
    return canvas.finish("score-against-flops", "What does more computing buy?", caption)


def _fit_entries(panel: Panel, label: str, frontier: Frontier) -> list[Entry]:
    points = panel.points[label]
    largest = points["flops"] == points["flops"].max()
    actual = points.loc[largest, "score"].mean()
    entries = [Entry(figures(frontier.exponent, 2)), Entry(score_text(actual, panel.task.metric))]
    if points.loc[~largest, "size"].nunique() < FEWEST_SIZES:
        return [*entries, NOT_RUN]
    smaller = Frontier.fit(points.loc[~largest, "flops"], points.loc[~largest, "score"])
    predicted = float(smaller.at(points["flops"].max()))
    error = f"{predicted / actual - 1:+.1%}".replace("-", "−") if actual else ""
    return [*entries, Entry(score_text(predicted, panel.task.metric), error)]


def _crossings(panel: Panel, frontiers: Mapping[str, Frontier]) -> str:
    sentences = []
    for a, b in itertools.combinations(frontiers, 2):
        for flops, rising, clear in crossings(frontiers[a], frontiers[b]):
            overtaking, other = (a, b) if rising == panel.task.higher_is_better else (b, a)
            doubt = "" if clear else ", though their bands do not part on both sides"
            sentences.append(
                f"{overtaking} overtakes {other} at about {flops:.0e} FLOPs{doubt}.".replace("e+0", "e").replace(
                    "e+", "e"
                )
            )
    ends = {
        label: float(frontier.at(min(other.flops[-1] for other in frontiers.values())))
        for label, frontier in frontiers.items()
    }
    if len(ends) > 1:
        order = sorted(ends, key=ends.__getitem__, reverse=panel.task.higher_is_better)
        said = f"At the most FLOPs that all had on {panel.title}, the order is {listed(order)}, best first."
        return " ".join([said, *(sentences or ["No two frontiers cross in this range."])])
    return ""


def scaling_section(results: Results) -> Section:
    if not (panels := list(_panels(results))):
        return Section("")
    tables = []
    for number, panel in enumerate(panels, 1):
        if frontiers := panel.frontiers():
            rows = [Row(Entry(label), _fit_entries(panel, label, frontier)) for label, frontier in frontiers.items()]
            header = ["", "Exponent", "At the largest budget", "Predicted from the others"]
            title = f"Frontiers of {panel.task.metric.label} on {panel.title}"
            tables.append(Table(f"scaling-{number}", title, header, rows, _crossings(panel, frontiers)))
    with styled():
        return Section("Scaling", tables=tables, pictures=[_figure(results, panels)])
