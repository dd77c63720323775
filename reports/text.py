"""Numbers and names as text, and users' text kept as text in each format."""

import math
import re
from collections.abc import Iterable

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\, they would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "×": r"$\times$",
    "µ": r"$\mu$",
    "–": "--",
    "−": "$-$",
}


def printable(text: str) -> str:
    """One line, with control characters spelt out so that they cannot steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def latex(text: str) -> str:
    return printable(text).translate(str.maketrans(LATEX))


def markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", printable(text))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", escaped)  # nor may it begin a list


def spreadsheet(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def figures(value: float, digits: int = 3) -> str:
    """To so many significant figures, with thousands separators and no exponent at everyday sizes."""
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def with_prefix(value: float, unit: str = "") -> str:
    """1.23 MB; 456 k."""
    power = min(4, max(0, math.floor(math.log10(float(f"{max(value, 1):.3g}")) / 3)))
    return f"{figures(value / 1000**power)} {' kMGT'[power].strip()}{unit}".strip()


def listed(names: Iterable[str], word: str = "and") -> str:
    *rest, last = names
    return f"{', '.join(rest)} {word} {last}" if rest else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]
