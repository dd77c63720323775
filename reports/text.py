"""Numbers and names as text, and users' text kept as text in each format."""

import math
import re
from collections.abc import Iterable

JOINERS = "\u200c\u200d\u00a0\u3000"  # invisible, but part of how some languages are spelt


def printable(text: str) -> str:
    """One line, with control characters spelt out so that they cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in JOINERS else repr(c)[1:-1] for c in text)


def spreadsheet(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + printable(text) if text.startswith(("=", "+", "-", "@")) else printable(text)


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
    if any("," in name for name in (*rest, last)):  # "LSTM, chrono" must not read as two
        return f"{'; '.join(rest)}; {word} {last}" if rest else last
    return f"{', '.join(rest)} {word} {last}" if rest else last


def verb(subjects: list[str], singular: str, plural: str) -> str:
    return f"{listed(subjects)} {singular if len(subjects) == 1 else plural}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
