"""A document as HTML and as Markdown. Every value that a template prints is escaped."""

import base64
import io
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from seqlab.reports.document import Document
from seqlab.reports.formats.mathematics import typeset
from seqlab.reports.text import printable

FORMULA_POINTS = 10


def template(name: str, finalize: Callable[[Any], str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seqlab.reports"),
        finalize=lambda value: value if isinstance(value, Markup) else finalize(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda content: Markup(base64.b64encode(content).decode())
    environment.filters["plain"] = lambda text: Markup(_html_words(text))
    environment.filters["token"] = lambda token: escape(token if token in "\n\t" else printable(token))
    return environment.get_template(name)


def _html_words(text: str) -> str:
    return str(escape(printable(text)))


@cache
def _html_formula(formula: str) -> str:
    """A formula is shown as a picture, so that the page needs no script."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.mathtext import MathTextParser

    width, height, depth, *_ = MathTextParser("path").parse(formula, dpi=72)
    figure = Figure((width / 72, height / 72))
    picture = io.BytesIO()
    figure.text(0, depth / height, formula, size=FORMULA_POINTS, parse_math=True)
    with rc_context({"svg.hashsalt": "seqlab"}):
        figure.savefig(picture, format="svg", transparent=True, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    style = f"height: {height / FORMULA_POINTS:.2f}em; vertical-align: {-depth / FORMULA_POINTS:.2f}em"
    return f'<img alt="{escape(formula)}" style="{style}" src="{source}">'


def html(report: Document, whole_page: bool = True) -> str:
    page = template(
        "report.html" if whole_page else "content.html",
        lambda text: typeset(text, report.math_labels, _html_words, _html_formula),
    )
    return page.render(report=report)


def _markdown_words(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", printable(text))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", escaped)  # nor may it begin a list


def _markdown_formula(formula: str) -> str:
    return formula.replace("|", r"\vert ").replace("<", r"\lt ").replace(">", r"\gt ")


def markdown(report: Document) -> str:
    page = template("report.md", lambda text: typeset(text, report.math_labels, _markdown_words, _markdown_formula))
    return page.render(report=report)
