"""Read a column of times. 01/02/2024 is settled by the other rows, or else refused."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np

from seqlab.datasets.jobs.calendar import DAY, HOUR, as_dates
from seqlab.datasets.metrics import Array
from seqlab.errors import InputError

MONTH = (
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)(?![a-z])"
)
DATE = re.compile(
    rf"\d+([-/.])\d+\1\d+|\d{{4}}[-/ ]?q\d|\d{{4}}[-/]\d|\d[-/]\d{{4}}|\d:\d\d|{MONTH}.*\d|\d.*{MONTH}", re.I
)
ZONE = re.compile(r"(?<=[:.]\d\d)(?:\d*) ?(Z|UTC|[-+]\d\d:?\d\d|[-+]\d\d)$")
# Arguments for pandas, strictest first. A later group is tried only if no reading in the earlier ones fits every row.
FORMATS: list[list[dict[str, Any]]] = [
    [{"format": "ISO8601"}],
    [{"format": "%Y%m"}],
    [{"format": "%b-%y"}, {"format": "%b %y"}],
    [{"dayfirst": False}, {"dayfirst": True}],
    [{"format": "mixed", "dayfirst": False}, {"format": "mixed", "dayfirst": True}],
]
COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")  # 202401 or 20240131
YEAR = 365.25 * DAY
LAST_SHORT_YEAR = 2049  # a year of two digits that would be later is of the century before


class Times(NamedTuple):
    seconds: Array  # on the clock of the zone
    zone: str = ""  # such as +05:30, if the file gives one
    note: str = ""


def is_date(cell: str) -> bool:
    return len(cell) <= 45 and bool(DATE.search(cell)) and not re.fullmatch(r"-?\d{1,3}(\.\d{3})+(,\d+)?", cell)


def _readings(cells: list[str]) -> tuple[list[Array], int]:
    """Each consistent way to read all the cells as times; and a row that the best attempt could not read."""
    import pandas as pd  # slow to import, and only dates need it

    readings = []
    unread = 0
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


def _in_one_century(times: Array) -> Array:
    """Libraries read 68 as 2068 and 69 as 1969, which would tear a series in two."""
    distinct = np.unique(times)
    gaps = np.diff(distinct, prepend=distinct[0])
    is_late = (distinct[0] / YEAR + 1970 > LAST_SHORT_YEAR, gaps.max() > 100 * YEAR - np.ptp(times))
    if not any(is_late):
        return times
    dates = as_dates(times)
    months = dates.astype("datetime64[M]")
    century = (months - (months - np.timedelta64(1200, "M")).astype(dates.dtype)) / np.timedelta64(1, "s")
    return times - century * (times >= distinct[gaps.argmax() if is_late[1] else 0])


def _unevenness(times: Array) -> float:
    steps = np.abs(np.diff(np.unique(times)))
    return float(steps.max() / steps.min()) if len(steps) else 1.0


def _in_its_zone(universal: Array, zones: list[str], groups: list[Array]) -> Times:
    """Across a change of the clocks, hours are even on the last row's clock, and days on each row's own."""

    def offset(zone: str) -> float:
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        return (-1 if zone.startswith("-") else 1) * (int(digits[:2]) * HOUR + int(digits[2:]) * 60)

    offsets = {zone: offset(zone) for zone in set(zones)}
    local = universal + np.array([offsets[zone] for zone in zones])
    last = offsets[zones[universal.argmax()]]
    if any(len(set(local[rows])) < len(rows) for rows in groups) or _unevenness(local) > _unevenness(universal):
        local = universal + last
    return Times(local, f"{'-' if last < 0 else '+'}{abs(last) // HOUR:02.0f}:{abs(last) % HOUR // 60:02.0f}")


def _without_repeated_hours(times: Array, groups: list[Array]) -> Times:
    """In autumn, on a Sunday night, clocks go back an hour. The rows before that are moved onto the later clock."""
    moved = times.copy()
    for rows in groups:
        rows = rows if times[rows[0]] <= times[rows[-1]] else rows[::-1]
        steps = np.diff(times[rows])
        if len(rows) > 2 and 0 < (usual := np.median(steps)) <= HOUR:
            for place in np.flatnonzero(steps == usual - HOUR):
                date = as_dates(times[rows[place + 1 : place + 2]]).item()
                if date.isoweekday() == 7 and date.hour <= 3 and date.month in (4, 10, 11):
                    moved[rows[: place + 1]] -= HOUR
    return Times(moved, note="" if np.array_equal(moved, times) else "An hour comes twice where the clocks went back.")


def read_times(where: str, cells: list[str], lines: list[int], groups: list[Array]) -> Times:
    """`groups` has the rows of each series."""
    readings, unread = _readings(cells)
    if not readings:
        raise InputError(f"{where}, line {lines[unread]}: {cells[unread]!r} is not a date")
    if not re.search(r"\d{4}", cells[0]):
        readings = list(map(_in_one_century, readings))

    def in_order(times: Array) -> bool:
        return all(len(set(np.sign(np.diff(times[rows])).tolist()) - {0}) < 2 for rows in groups)

    ordered = [times for times in readings if in_order(times)]
    if not ordered and not np.array_equal(readings[0].argsort(kind="stable"), readings[-1].argsort(kind="stable")):
        raise InputError(
            f"{where}: the rows are not in time order and day and month are ambiguous; "
            "sort them, or write dates as 2024-01-31"
        )
    times = min(ordered or readings, key=_unevenness)  # the first of each month, rather than twelve days a year
    if ":" in cells[0] and ZONE.search(cells[0]):
        return _in_its_zone(times, [found[1] if (found := ZONE.search(cell)) else "" for cell in cells], groups)
    return _without_repeated_hours(times, groups)
