"""Put a table's rows in time order. Only the order matters, so 01/02/2024 need not be settled if the rows settle it."""

import re
import warnings
from typing import Any

import numpy as np

from seqlab.datasets.metrics import Array

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
DATE = re.compile(
    rf"\d+([-/.])\d+\1\d+|\d{{4}}[-/ ]?q\d|\d{{4}}[-/]\d|\d[-/]\d{{4}}|\d:\d\d|\b({MONTHS})[a-z]*\b.*\d|\d.*({MONTHS})",
    re.I,
)
# Arguments for pandas, strictest first. A later group is tried only if no reading in the earlier ones fits every row.
FORMATS: list[list[dict[str, Any]]] = [
    [{"format": "ISO8601"}],
    [{"format": "%b-%y"}, {"format": "%b %y"}],
    [{"dayfirst": False}, {"dayfirst": True}],
    [{"format": "mixed", "dayfirst": False}, {"format": "mixed", "dayfirst": True}],
]


def is_date(cell: str) -> bool:
    return len(cell) <= 45 and bool(DATE.search(cell)) and not re.fullmatch(r"-?\d{1,3}(\.\d{3})+(,\d+)?", cell)


def _readings(cells: list[str]) -> tuple[list[Array], int]:
    """Each consistent way to read all the cells as times; and a row that the best attempt could not read."""
    import pandas as pd  # slow to import, and only dates need it

    readings, unread = [], 0
    for group in FORMATS:
        for options in group:
            with warnings.catch_warnings(action="ignore"):
                times = pd.to_datetime(pd.Series(cells), errors="coerce", utc=True, **options)
            if times.notna().all():
                readings.append(times.astype("int64").to_numpy())
            else:
                unread = int(times.isna().argmax())
        if readings:
            break
    return readings, unread


def time_order(where: str, cells: list[str], lines: list[int], numbers: Array | None) -> Array:
    """The rows from earliest to latest. `numbers` is the column's value, if it is numeric."""
    readings, unread = ([numbers], 0) if numbers is not None else _readings(cells)
    if not readings:
        raise ValueError(f"{where}, line {lines[unread]}: {cells[unread]!r} is not a date")
    rows = np.arange(len(cells))
    for order in (rows, rows[::-1]):
        if any((np.diff(times[order]) > 0).all() for times in readings):
            return order
    order = np.argsort(readings[0], kind="stable")
    if len(repeats := np.flatnonzero(np.diff(readings[0][order]) == 0)):
        first, second = order[repeats[0]], order[repeats[0] + 1]
        raise ValueError(
            f"{where}: lines {lines[first]} and {lines[second]} are both {cells[first]!r}; "
            "a series has one row for each time"
        )
    if not np.array_equal(order, np.argsort(readings[-1], kind="stable")):
        raise ValueError(
            f"{where}: the rows are not in time order and day and month are ambiguous; "
            "sort them, or write dates as 2024-01-31"
        )
    return order
