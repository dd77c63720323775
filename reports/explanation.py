"""What is inside a model on one input, as tables and figures. In a notebook, an `Explanation` shows itself."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from seqlab.reports.document import Document, Entry, Picture, Row, Section, Shaded, Table
from seqlab.reports.figures.canvas import Canvas, styled
from seqlab.reports.formats.pages import html
from seqlab.reports.text import printable

Array = NDArray[Any]

MOST_TICKS, LONGEST_TICK, MOST_SHADED, MOST_ROWS = 40, 14, 3000, 8
FAINTEST = 1e-30


def _name_steps(axis: Any, tokens: list[str]) -> None:
    if len(tokens) <= MOST_TICKS and max(map(len, tokens), default=0) <= LONGEST_TICK:
        upright = axis.axis_name == "y" or max(map(len, tokens)) == 1
        axis.set_ticks(range(len(tokens)), list(map(printable, tokens)), fontsize=8, rotation=0 if upright else 90)


def _heat_map(canvas: Canvas, panel: Axes, values: Array) -> None:
    """Values that are never negative get one colour, and others two, with white at 0."""
    reach = max(float(np.abs(values).max()), FAINTEST)
    signed = bool((values < 0).any())
    colours: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach} if signed else {"cmap": "Blues", "vmin": 0}
    picture = panel.imshow(values, vmax=reach, aspect="auto", interpolation="nearest", **colours)
    canvas.figure.colorbar(picture, ax=panel, pad=0.02)
    panel.grid(False)


@dataclass(frozen=True, repr=False)
class Explanation:
    title: str
    tokens: list[str]
    answer: str  # the model's at the last step, or all that an encoder-decoder wrote
    right: str  # the right answer, if it is known
    influence: Array  # of each input on that answer: the gradient's norm, or how far hiding the input moves the answer
    influence_untrained: Array | None = None
    values: dict[str, Array] = field(default_factory=dict)  # each state and gate: (time, units)
    meanings: dict[str, str] = field(default_factory=dict)  # of their letters
    unit: int = 0  # the one that colours the text
    attention: dict[str, tuple[list[str], Array]] = field(default_factory=dict)  # who looks, and how hard at each token

    def table(self) -> pd.DataFrame:
        """A row for each step: its token, its influence, and the chosen unit's states and gates."""
        columns = {"token": self.tokens, "influence": self.influence, "influence_untrained": self.influence_untrained}
        by_unit = {name: values for name, values in self.values.items() if values.shape == self.values["h"].shape}
        return pd.DataFrame(columns | {name: values[:, self.unit] for name, values in by_unit.items()})

    def document(self) -> Document:
        tail = np.s_[-MOST_SHADED:]
        change = "a small change to it" if self.values else "hiding it"
        darker = f"The darker a token, the more {change} would move the last answer."
        shaded = [Shaded("Influence on the last answer", darker, self.tokens[tail], _scaled(self.influence[tail]))]
        pictures = []
        if self.values:
            h = _scaled(self.values["h"][tail, self.unit])
            shaded.insert(
                0, Shaded(f"Unit {self.unit}'s output", "Blue is positive and red negative.", self.tokens[tail], h)
            )
            with styled():
                pictures = list(
                    filter(None, (self._values_figure(), self._attention_figure(), self._gradient_figure()))
                )
        lead = f"It read {len(self.tokens):,} steps, and its last answer was {self.answer!r}."
        if self.right:
            lead += f" The right answer is {self.right!r}."
        section = Section("Over the input", tables=[self._influence_table()], pictures=pictures, shaded=shaded)
        return Document(self.title, lead, [section])

    def _influence_table(self) -> Table:
        shares = self.influence / max(self.influence.sum(), FAINTEST)
        rows = [
            Row(Entry(printable(self.tokens[t])), [Entry(f"{len(shares) - 1 - t:,}"), Entry(f"{shares[t]:.1%}")])
            for t in np.argsort(-self.influence, kind="stable")[:MOST_ROWS]
        ]
        return Table(
            "influence", "The most influential inputs", ["Input", "Steps back", "Share of the influence"], rows
        )

    def _values_figure(self) -> Picture:
        canvas = Canvas([], len(self.values), across=2)
        for panel, (name, values) in zip(canvas.panels, self.values.items()):
            _heat_map(canvas, panel, values.T)
            _name_steps(panel.xaxis, self.tokens)
            canvas.name_axes(panel, f"{self.meanings[name]}, {name}" if name in self.meanings else name, "step", "unit")
        caption = "The top layer, with the letters of its equations. A stripe is a unit that holds a value."
        return canvas.finish("values", "What do the states and gates do?", caption)

    def _attention_figure(self) -> Picture | None:
        if not self.attention:
            return None
        canvas = Canvas([], len(self.attention), height=4.6, across=2)
        for panel, (name, (lookers, weights)) in zip(canvas.panels, self.attention.items()):
            _heat_map(canvas, panel, weights)
            _name_steps(panel.xaxis, self.tokens)
            _name_steps(panel.yaxis, lookers)
            canvas.name_axes(panel, name, "input looked at", "step that looks")
        return canvas.finish(
            "attention", "Where does attention lie?", "Each row sums to 1. A Transformer's heads are averaged."
        )

    def _gradient_figure(self) -> Picture:
        assert self.influence_untrained is not None
        traces = {"before training": self.influence_untrained, "after training": self.influence}
        canvas = Canvas(list(traces), 1)
        for label, norms in traces.items():
            canvas.line(
                canvas.panels[0],
                label,
                np.arange(len(norms)),
                list(np.maximum(norms[::-1, None], FAINTEST)),
                marker="",
                linestyle=":" if "before" in label else "-",
            )
        canvas.panels[0].set_yscale("log")
        canvas.name_axes(canvas.panels[0], "", "steps back in time", "gradient norm at that input")
        return canvas.finish(
            "gradient-flow", "How far back does the gradient reach?", "For the same input and the same answer."
        )

    def _repr_html_(self) -> str:
        return html(self.document(), whole_page=False)


def _scaled(values: Array) -> list[float]:
    return (values / max(np.abs(values).max(), FAINTEST)).tolist()
