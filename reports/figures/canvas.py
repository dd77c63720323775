"""The look that all figures share."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator, PercentFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from seqlab.reports.document import Picture
from seqlab.reports.figures.fonts import add_fonts
from seqlab.reports.results import TaskFacts
from seqlab.reports.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#E69F00", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#999999")
USUAL_ORDER = ("FFNN", "RNN", "LSTM", "GRU")  # these keep their colours from one report to the next
MARKERS = "sDo^vPX*"
MOST_BANDS = 6  # in one figure; more would only make mud
BAND = f"Lines are medians over seeds; with {MOST_BANDS} or fewer, bands span the seeds."
FAR_WORSE = 3  # an axis ends at this many times the trivial baseline's error, so that one wild run cannot stretch it
GREY = "#666666"
PANELS_ACROSS, WIDTH, PANEL_HEIGHT = 3, 12.0, 3.4  # inches
TITLE_HEIGHT = 0.25
STYLE: Any = {
    "font.size": 11,
    "axes.titlesize": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 2,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.04,
    "figure.constrained_layout.h_pad": 0.08,
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "pdf.fonttype": 42,
    "svg.hashsalt": "seqlab",  # the same results give the same bytes
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def plain_number(value: float, _: object = None) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:g}"


class Canvas:
    """A figure of one or more panels, with one legend."""

    def __init__(
        self,
        labels: Sequence[str],
        panels: int,
        height: float = PANEL_HEIGHT,
        across: int = PANELS_ACROSS,
        math_labels: Sequence[str] = (),
    ) -> None:
        others = [label for label in labels if label not in USUAL_ORDER]
        free = [
            n for n in range(len(labels) + len(USUAL_ORDER)) if n >= len(USUAL_ORDER) or USUAL_ORDER[n] not in labels
        ]
        self.places = {label: n for n, label in enumerate(USUAL_ORDER)} | dict(zip(others, free))
        self.labels = labels
        self.math_labels = math_labels
        self.drawn = dict[str, Any]()
        across = 2 if panels == 4 else min(panels, across)
        down = math.ceil(panels / across)
        self.figure = Figure((WIDTH if across > 1 else 0.65 * WIDTH, height * down + 0.8), layout="constrained")
        self.panels: list[Axes] = [self.figure.add_subplot(down, across, n + 1) for n in range(panels)]

    def look(self, label: str) -> dict[str, Any]:
        laps, n = divmod(self.places[label], len(COLOURS))
        # A colour that comes round again has another shape, hollow, on a broken line.
        marker = {"marker": MARKERS[(n + 3 * laps) % len(MARKERS)], "markerfacecolor": "white" if laps else COLOURS[n]}
        return {"color": COLOURS[n], "markersize": 6, "linestyle": ("-", "--", ":")[laps % 3]} | marker

    def line(self, panel: Axes, label: str, x: ArrayLike, samples: Sequence[ArrayLike], **look: Any) -> None:
        """The median of each x's samples, in a band from their lowest to their highest."""
        low, middle, high = np.array([np.percentile(np.asarray(sample), (0, 50, 100)) for sample in samples]).T
        look = self.look(label) | look
        if len(self.labels) <= MOST_BANDS:
            panel.fill_between(x, low, high, color=look["color"], alpha=0.16, linewidth=0)
        panel.plot(x, middle, **look)
        self.drawn[label] = look

    def level(self, panel: Axes, value: float, name: str, style: str) -> None:
        panel.axhline(value, color=GREY, linestyle=style, linewidth=1, zorder=1)
        place = {"xycoords": ("axes fraction", "data"), "xytext": (3, 0), "textcoords": "offset points"}
        panel.annotate(name, (1, value), va="center", color=GREY, fontsize=9, **place)  # type: ignore[arg-type]

    def score_axis(self, panel: Axes, task: TaskFacts, baseline: bool = True) -> None:
        if task.metric.scale == "percent":
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        elif task.metric.scale == "log":
            panel.set_yscale("log")
        if not task.higher_is_better and panel.dataLim.y0 < (ceiling := FAR_WORSE * task.baseline) < panel.dataLim.y1:
            panel.dataLim.y1 = ceiling
            panel.autoscale_view()
        if task.threshold is not None:
            if baseline:
                self.level(panel, task.baseline, "trivial", ":")
            self.level(panel, task.threshold, "solved", "--")

    def name_axes(self, panel: Axes, title: str, x: str, y: str) -> None:
        panel.set(title=printable(title), xlabel=printable(x), ylabel=printable(y))
        for axis in (panel.xaxis, panel.yaxis):
            if axis.get_scale() == "log":
                axis.set_major_formatter(FuncFormatter(plain_number))
                low, high = axis.get_view_interval()
                axis.set_minor_formatter(FuncFormatter(plain_number) if high < 10 * low else NullFormatter())

    def log_x(self, panel: Axes, ticks: Sequence[int]) -> None:
        panel.set_xscale("log")
        panel.set_xticks(ticks[:: math.ceil(len(ticks) / 7)])
        panel.xaxis.set_minor_locator(NullLocator())

    def finish(self, name: str, title: str, caption: str) -> Picture:
        labels = [label for label in self.labels if label in self.drawn]
        handles = [Line2D([], [], **self.drawn[label] | {"markevery": None}) for label in labels]
        names = [f" {printable(label)}" for label in labels]  # a legend skips names that begin with _
        if labels:
            across = max(1, min(len(labels), 6, int(self.figure.get_figwidth() * 10 / (max(map(len, names)) + 9))))
            across = len(labels) if sum(len(name) + 9 for name in names) < 10 * self.figure.get_figwidth() else across
            legend = self.figure.legend(
                handles, names, loc="outside lower center", ncols=across, frameon=False, handlelength=3
            )
            for label, text in zip(labels, legend.get_texts()):
                text.set_parse_math(label in self.math_labels)
        heading = self.figure.suptitle(printable(title), fontsize=14, fontweight="bold", x=0.005, ha="left")
        add_fonts(self.figure)
        svg, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(svg, format="svg", metadata={"Date": None})

        # A paper has its own caption, so the PDF is cut off below the title.
        self.figure.set_layout_engine("none")  # laid out once is enough
        width = self.figure.get_figwidth()
        top = heading.get_position()[1] * self.figure.get_figheight() - TITLE_HEIGHT
        heading.set_visible(False)
        self.figure.savefig(
            pdf, format="pdf", metadata={"CreationDate": None}, bbox_inches=Bbox.from_bounds(0, 0, width, top)
        )
        return Picture(name, title, caption, svg.getvalue(), pdf.getvalue())
