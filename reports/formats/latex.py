"""A table as LaTeX floats that can be read in a paper of two columns. A large table is split, not shrunk."""

import itertools
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.formats.mathematics import typeset
from seqlab.reports.formats.pages import template
from seqlab.reports.formats.splitting import even_parts
from seqlab.reports.text import printable

SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\, they would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "µ": r"$\mu$",
    "†": r"$^\dagger$",
    "–": "--",
    "−": "$-$",
}
LETTERS = "ßæÆøØłŁœŒ¡¿"  # that every LaTeX can set, with ASCII's and these accents on them
ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
# In characters of the small size: the width of one column and of the page, and the widest that a cell gets.
COLUMN, PAGE, TITLE_CELL, CELL, GAP = 52, 108, 30, 15, 2
DETAIL_SCALE = 0.8
MOST_LINES = 52  # in one float
POINTS = 9.0  # the size at which letters that LaTeX lacks are drawn


class Cell(NamedTuple):
    lines: list[str]
    detail_lines: list[str]
    best: bool

    @classmethod
    def of(cls, entry: Entry, width: int) -> "Cell":
        return cls(_wrap(entry.value, width), _wrap(entry.detail, int(width / DETAIL_SCALE)), entry.best)

    @property
    def width(self) -> float:
        return max([*map(_width, self.lines), *(DETAIL_SCALE * _width(line) for line in self.detail_lines), 0])


class Line(NamedTuple):
    group: str
    cells: list[Cell]

    @property
    def height(self) -> int:
        return max(len(cell.lines) + len(cell.detail_lines) for cell in self.cells)


class Float(NamedTuple):
    wide: bool
    header: list[Cell]
    lines: list[Line]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in text)


def _wrap(text: str, width: int) -> list[str]:
    if "$" in text:  # a label with mathematics must stay whole
        return [text]
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)


def _line(row: Row) -> Line:
    return Line(row.group, [Cell.of(row.title, TITLE_CELL), *(Cell.of(entry, CELL) for entry in row.entries)])


def floats(table: Table) -> Iterator[Float]:
    corner, *headings = table.headings
    header, *lines = map(_line, [Row(corner, headings), *table.rows])
    titles, *widths = (max(cell.width for cell in column) + GAP for column in zip(*(n.cells for n in (header, *lines))))
    heights = [line.height + 0.5 for line in lines]
    for columns in even_parts(widths, PAGE - titles):
        chosen = [0, *(column + 1 for column in columns)]
        for rows in even_parts(heights, MOST_LINES - header.height):
            yield Float(
                wide=titles + sum(widths[column] for column in columns) > COLUMN,
                header=[header.cells[n] for n in chosen],
                lines=[Line(lines[row].group, [lines[row].cells[n] for n in chosen]) for row in rows],
            )


def _is_latin(character: str) -> bool:
    base, *marks = list(unicodedata.normalize("NFD", character))
    accented = base.isascii() and len(marks) == 1 and marks[0] in ACCENTS and ord(character) < 0x180
    return character.isascii() or character in SYMBOLS or character in LETTERS or accented


def _drawn(text: str) -> str:
    """The text as outlines, since pdfLaTeX has no font for it, and other engines would silently leave it out."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath

    from seqlab.reports.figures.canvas import styled
    from seqlab.reports.figures.fonts import families_for

    with styled():
        outline = TextPath((0, 0), text, size=POINTS, prop=FontProperties(family=families_for(text)))
    commands = []
    last = np.zeros(2)
    for points, code in outline.iter_segments():
        if code == Path.CURVE3:  # PDF has only cubic curves
            control, end = points[:2], points[2:]
            points = np.concatenate([last + 2 / 3 * (control - last), end + 2 / 3 * (control - end), end])
        operator = {Path.MOVETO: "m", Path.LINETO: "l"}.get(code, "c")
        commands.append("h" if code == Path.CLOSEPOLY else " ".join([*(f"{n:.2f}" for n in points), operator]))
        last = points[-2:]
    width = outline.get_extents().x1 + 0.5 if commands else POINTS / 2
    return rf"\seqlabtext{{{text}}}{{{width:.1f}}}{{{' '.join(commands)}}}"


def words(text: str) -> str:
    runs = ((latin, "".join(run)) for latin, run in itertools.groupby(printable(text), _is_latin))
    return "".join(run.translate(str.maketrans(SYMBOLS)) if latin else _drawn(run) for latin, run in runs)


def latex(table: Table, math_labels: Sequence[str] = ()) -> str:
    page = template("table.tex", lambda text: typeset(text, math_labels, words, formula=str))
    body = page.render(table=table, floats=list(floats(table)))
    return template("drawn-text.tex", str).render() + body if r"\seqlabtext" in body else body
