"""How a lesson shows source code and draws lines."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
from cycler import cycler
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from seqlab.reports.figures.canvas import COLOURS, STYLE, plain_number


class Source:
    """The product's own code for functions, methods or classes, as a notebook shows it."""

    def __init__(self, *things: Any) -> None:
        self.text = "\n".join(textwrap.dedent(inspect.getsource(thing)) for thing in things)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        from pygments import formatters, highlight, lexers

        return highlight(self.text, lexers.get_lexer_by_name("python"), formatters.HtmlFormatter(noclasses=True))


@contextmanager
def shown_panel(title: str, height: float = 3.6) -> Iterator[Axes]:
    """Axes in the reports' style, which are shown once they have been drawn on."""
    plt.get_backend()  # were a notebook's back end to start inside the context, leaving would undo its settings
    with plt.rc_context(STYLE | {"axes.prop_cycle": cycler(color=COLOURS[2:4] + COLOURS[:2] + COLOURS[4:])}):
        _, panel = plt.subplots(figsize=(8, height), layout="constrained")
        panel.set_title(title)
        yield panel
        plt.show()


def draw(
    title: str, x: str, y: str, lines: Mapping[str, tuple[ArrayLike, ArrayLike]], log: str = "", **look: Any
) -> None:
    """Each line is (xs, ys). `log` names the axes, "x" or "y", that are logarithmic."""
    with shown_panel(title) as panel:
        for label, (xs, ys) in lines.items():
            panel.plot(xs, ys, label=label, **look)
        for name in log:
            panel.set(**{f"{name}scale": "log"})
            getattr(panel, f"{name}axis").set(major_formatter=plain_number, minor_formatter=plt.NullFormatter())
        panel.set(xlabel=x, ylabel=y)
        if len(lines) > 1:
            panel.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
