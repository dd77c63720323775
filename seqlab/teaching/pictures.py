"""The lessons' diagrams: a network's layers, a network unrolled in time, and a matrix with its numbers."""

from collections.abc import Sequence
from itertools import pairwise, product

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from seqlab.reports.figures.canvas import COLOURS, GREY
from seqlab.teaching.showing import shown_panel

Place = tuple[float, float]
GRADIENT, STATE, PLAIN = COLOURS[1], "#d6e9f5", "#f2f2f2"
MOST_NUMBERED = 100  # entries of a matrix; more numbers would not be legible


def _box(panel: Axes, place: Place, text: str, colour: str = PLAIN) -> None:
    frame = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": GREY}
    panel.text(*place, text, ha="center", va="center", bbox=frame, zorder=3)


def _arrow(panel: Axes, start: Place, end: Place, colour: str = GREY, clearance: float = 16) -> None:
    """An arrow that stops `clearance` points short of each place, where a box stands."""
    look = {"arrowstyle": "-|>", "color": colour, "shrinkA": clearance, "shrinkB": clearance, "linewidth": 1.5}
    panel.annotate("", end, start, arrowprops=look)


def draw_layers(title: str, layers: Sequence[tuple[str, int]], weights: Sequence[str]) -> None:
    """Each layer is a name and a number of units. `weights` name the matrices between them."""
    with shown_panel(title, height=3) as panel:
        heights = [np.arange(units) - (units - 1) / 2 for _, units in layers]
        foot = min(column[0] for column in heights) - 0.9
        for depth, (below, above) in enumerate(pairwise(heights)):
            for start, end in product(below, above):
                panel.plot([depth, depth + 1], [start, end], color=GREY, linewidth=0.6)
            panel.text(depth + 0.5, -foot - 0.5, weights[depth], ha="center", style="italic")
        for depth, ((name, units), column) in enumerate(zip(layers, heights)):
            panel.scatter([depth] * units, column, s=420, color=STATE, edgecolor=GREY, zorder=3)
            panel.text(depth, foot, name, ha="center", va="center")
        panel.set(xlim=(-0.4, len(layers) - 0.6), ylim=(foot - 0.3, -foot + 0.2))
        panel.axis("off")


def draw_window(title: str, words: Sequence[str], window: int) -> None:
    """A feed-forward language model that predicts the last word from the `window` before it."""
    with shown_panel(title, height=3.2) as panel:
        last = len(words) - 1
        hidden = last - (window + 1) / 2, 2
        for place, word in enumerate(words[:last]):
            is_seen = place >= last - window
            panel.text(place, 0, word, ha="center", va="center", color="black" if is_seen else "#aaaaaa")
            if is_seen:
                _box(panel, (place, 1), f"E[{word}]")
                _arrow(panel, (place, 0), (place, 1), clearance=13)
                _arrow(panel, (place, 1), hidden, clearance=19)
        _box(panel, hidden, "hidden layer", STATE)
        _box(panel, (hidden[0], 3), f"p({words[last]})")
        _arrow(panel, hidden, (hidden[0], 3), clearance=13)
        panel.set(xlim=(-0.6, last - 0.2), ylim=(-0.3, 3.4))
        panel.axis("off")


def draw_unrolled(
    title: str,
    inputs: Sequence[str],
    states: Sequence[str],
    forwards: str | Sequence[str],
    backwards: Sequence[str] = (),
) -> None:
    """A box for each step's state. `forwards` and `backwards` label the arrows between neighbouring steps."""
    gaps = range(len(states) - 1)
    forwards = [forwards] * len(gaps) if isinstance(forwards, str) else forwards
    with shown_panel(title, height=2.6) as panel:
        for step, (given, state) in enumerate(zip(inputs, states, strict=True)):
            _box(panel, (step, 0), given)
            _box(panel, (step, 1), state, STATE)
            _arrow(panel, (step, 0), (step, 1))
        for gap, label in zip(gaps, forwards):
            _arrow(panel, (gap + 0.3, 1), (gap + 0.7, 1), clearance=0)
            panel.text(gap + 0.5, 0.9, label, ha="center", va="top", color=GREY)
        for gap, label in zip(gaps, backwards):
            _arrow(panel, (gap + 1, 1.4), (gap, 1.4), GRADIENT, clearance=8)
            panel.text(gap + 0.5, 1.5, label, ha="center", color=GRADIENT)
        panel.set(xlim=(-0.4, len(states) - 0.6), ylim=(-0.3, 1.85 if backwards else 1.4))
        panel.axis("off")


def draw_matrix(
    title: str,
    x: str,
    y: str,
    values: ArrayLike,
    columns: Sequence[object] | None = None,
    rows: Sequence[object] | None = None,
) -> None:
    """Larger values are darker. `columns` and `rows` label them; by default they count from 1."""
    matrix = np.asarray(values, float)
    with shown_panel(title, height=min(4.2, 1.4 + 0.4 * len(matrix))) as panel:
        image = panel.imshow(matrix, cmap="Blues", aspect="auto")
        for axis, labels, count in ((panel.xaxis, columns, matrix.shape[1]), (panel.yaxis, rows, len(matrix))):
            axis.set_ticks(range(count), map(str, labels or range(1, count + 1)))
        if matrix.size > MOST_NUMBERED:
            plt.colorbar(image)
        else:
            for (row, column), value in np.ndenumerate(matrix):
                colour = "white" if value - matrix.min() > 0.6 * np.ptp(matrix) else "black"
                panel.text(column, row, f"{round(value, 2):g}", ha="center", va="center", color=colour)
        panel.set(xlabel=x, ylabel=y)
        panel.grid(False)
