"""Read a column of times. 01/02/2024 is settled by the other rows, or else refused."""

import re
import warnings
from typing import Any

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.errors import InputError

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
DATE = re.compile(
    rf"\d+([-/.])\d+\1\d+|\d{{4}}[-/ ]?q\d|\d{{4}}[-/]\d|\d[-/]\d{{4}}|\d:\d\d|\b({MONTHS})[a-z]*\b.*\d|\d.*({MONTHS})",
    re.I,
)
# Arguments for pandas, strictest first. A later group is tried only if no reading in the earlier ones fits every row.
FORMATS: list[list[dict[str, Any]]] = [
    [{"format": "ISO8601"}],
    [{"format": "%Y%m"}],
    [{"format": "%b-%y"}, {"format": "%b %y"}],
    [{"dayfirst": False}, {"dayfirst": True}],
    [{"format": "mixed", "dayfirst": False}, {"format": "mixed", "dayfirst": True}],
]
COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")  # 202401 or 20240131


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
                readings.append((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy())
            else:
                unread = int(times.isna().argmax())
        if readings:
            break
    return readings, unread


def _unevenness(times: Array) -> float:
    steps = np.abs(np.diff(np.unique(times)))
    return float(steps.max() / steps.min()) if len(steps) else 1.0


def read_times(where: str, cells: list[str], lines: list[int], groups: list[Array]) -> Array:
    """In seconds. `groups` has the rows of each series."""
    readings, unread = _readings(cells)
    if not readings:
        raise InputError(f"{where}, line {lines[unread]}: {cells[unread]!r} is not a date")

    def in_order(times: Array) -> bool:
        return all(len(set(np.sign(np.diff(times[rows])).tolist())) < 2 for rows in groups)

    ordered = [times for times in readings if in_order(times)]
    if not ordered and not np.array_equal(readings[0].argsort(kind="stable"), readings[-1].argsort(kind="stable")):
        raise InputError(
            f"{where}: the rows are not in time order and day and month are ambiguous; "
            "sort them, or write dates as 2024-01-31"
        )
    return min(ordered or readings, key=_unevenness)  # the first of each month, rather than twelve days a year
