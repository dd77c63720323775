"""Numbers as people and spreadsheets write them."""

import re
from contextlib import suppress

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.text.vocabulary import plain_spelling
from seqlab.errors import InputError

DECORATION = re.compile(r"[\s'$€£¥%]|^[A-Z]{3}(?=\s)|(?<=\s)[A-Z]{3}$")  # none changes a column's shape over time
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014", "?", ".", "..", "<na>"}
SPELLINGS = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?"),
}

PLAIN_COLUMN = re.compile(r"[-+.0-9eE]*")


def _bare(cell: str) -> str:
    bare = DECORATION.sub("", plain_spelling(cell)).replace("−", "-")
    if bare.startswith("(") and bare.endswith(")"):  # an accountant's minus
        return "-" + bare[1:-1]
    return "-" + bare[:-1] if bare.endswith("-") else bare


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def is_number(cell: str) -> bool:
    bare = _bare(cell)
    return any(spelling.fullmatch(bare) for spelling in SPELLINGS.values())


def read_numbers(where: str, cells: list[str], lines: list[int], decimal: str | None) -> Array:
    """A whole column, with one decimal mark throughout. A missing value is NaN."""
    if decimal != "," and PLAIN_COLUMN.fullmatch("".join(cells)):
        with suppress(ValueError):  # most columns need no more than this
            if np.isfinite(values := np.array(cells, np.float64)).all():
                return values
    missing = np.array([is_missing(cell) for cell in cells], bool)
    bare = ["0" if absent else _bare(cell) for cell, absent in zip(cells, missing)]
    marks = [decimal] if decimal else list(SPELLINGS)
    misfits = {
        mark: next((n for n, cell in enumerate(bare) if not SPELLINGS[mark].fullmatch(cell)), None) for mark in marks
    }
    fitting = [mark for mark in marks if misfits[mark] is None]
    if not fitting:
        n = max(misfit or 0 for misfit in misfits.values())
        raise InputError(f"{where}, line {lines[n]}: {cells[n]!r} is not a number; correct it, or leave the cell empty")
    if len(fitting) > 1 and (n := next((n for n, cell in enumerate(bare) if "," in cell), -1)) >= 0:
        raise InputError(
            f"{where}, line {lines[n]}: the comma in {cells[n]!r} is ambiguous; use --set decimal=, or --set decimal=."
        )
    table = str.maketrans({".": "", ",": "."} if fitting[0] == "," else {",": ""})
    values = np.array([cell.translate(table) for cell in bare], np.float64)
    if not np.isfinite(values).all():
        raise InputError(f"{where}, line {lines[int(np.argmin(np.isfinite(values)))]}: the number is too large")
    return np.where(missing, np.nan, values)
