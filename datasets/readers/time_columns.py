"""Which columns of a table hold its time. A name may suggest one, but its values must bear that out."""

import calendar
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.header import is_id, plain
from seqlab.datasets.readers.table import Table
from seqlab.errors import InputError

TIME_OF_DAY = re.compile(r"([01]?\d|2[0-4])([:.])[0-5]\d(\2[0-5]\d(\.\d+)?)?( ?[ap]m)?(Z|[-+]\d\d:?\d\d)?", re.I)
MONTH_NUMBERS = {
    name.casefold(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n
}
# Each part of a time: the values that it can have, and the fewest different ones by which it is known without its name.
PARTS = {
    "year": (range(1700, 2200), 2),
    "month": (range(1, 13), 12),
    "quarter": (range(1, 5), 4),
    "week": (range(1, 54), 52),
    "day": (range(1, 32), 28),
    "hour": (range(25), 24),
    "minute": (range(60), 60),
}
FOLLOWERS = {
    "year": ("month", "quarter", "week"),
    "month": ("day",),
    "day": ("clock", "hour"),
    "date": ("clock", "hour"),
    "hour": ("minute",),
}

TimeColumns = dict[str, int]  # a part, or "date", "clock" or "number" → its column


def counts_time(values: Array) -> bool:
    """Whether it runs one way, if need be starting again for each series; or is shuffled runs of equal steps."""
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    steps = steps[steps != 0] * (1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1)
    forward, back = steps[steps > 0], -steps[steps < 0]
    if not len(back) or (len(forward) >= 2 * len(back) and np.median(back) >= 2 * np.median(forward)):
        return True
    distinct, counts = np.unique(values, return_counts=True)
    return np.diff(counts).max() <= 0.1 * counts.max() and np.ptp(np.diff(distinct)) <= 3.5 * np.diff(distinct).min()


def _number(cell: str, part: str) -> int | None:
    if part == "month" and cell.casefold() in MONTH_NUMBERS:
        return MONTH_NUMBERS[cell.casefold()]
    digits = (cell.casefold().removeprefix("q") if part == "quarter" else cell).removesuffix(".0")
    return int(digits) if digits.isdecimal() and int(digits) in PARTS[part][0] else None


def _holds(table: Table, column: int, part: str, trusted: bool) -> bool:
    """Without `trusted`, it must have the part's name or nearly all of its values."""
    cells = set(map(str, table.cells[column]))
    name = plain(table.columns[column])
    if part == "clock":
        return all(
            TIME_OF_DAY.fullmatch(cell) and (trusted or name == "time" or ":" in cell or len(cell) > 6)
            for cell in cells
        )
    if len(cells) > len(PARTS[part][0]) or any(_number(cell, part) is None for cell in cells):
        return False
    if name == part or name in PARTS or trusted:
        return name == part or name not in PARTS
    is_ordered = part != "year" or counts_time(np.array(table.cells[column], float))
    return len(cells) >= PARTS[part][1] and is_ordered and not is_id(table.columns[column])


def _is_finer(table: Table, parts: TimeColumns, column: int) -> bool:
    """Whether the column tells rows apart that the parts so far do not, as evenly as a time would."""
    coarse = list(zip(*(table.cells[n] for n in parts.values())))
    counts = Counter(zip(coarse, table.cells[column]))
    is_named = plain(table.columns[column]) in (*PARTS, "time")
    is_even = Counter(counts.values()).most_common(1)[0][1] >= 0.9 * len(counts)
    return len(counts) > len(set(coarse)) and (is_named or (is_even and len(counts) >= 2 * len(set(coarse))))


def _extended(table: Table, parts: TimeColumns, free: Sequence[int], trusted: bool) -> TimeColumns:
    for part in FOLLOWERS.get(list(parts)[-1], ()):
        for n in free:
            if n not in parts.values() and _holds(table, n, part, trusted) and (trusted or _is_finer(table, parts, n)):
                is_named = part in ("clock", plain(table.columns[n])) or not str(table.cells[n][0]).isdecimal()
                if not (trusted or is_named):
                    names = ",".join(table.columns[column] for column in (*parts.values(), n))
                    raise InputError(
                        f"{table.name}: {table.columns[n]!r} may be the {part}, or may number several series; say "
                        f"which with --set time_column={names} or --set id_column={table.columns[n]}"
                    )
                return _extended(table, parts | {part: n}, free, trusted)
    return parts


def with_finer_parts(table: Table, date: int, free: Sequence[int]) -> TimeColumns:
    return _extended(table, {"date": date}, free, trusted=False)


def time_columns(table: Table, types: list[str], free: Sequence[int], trusted: bool) -> TimeColumns:
    """A date or a year among these columns, with any finer parts. With `trusted`, the user has named them."""
    dates = [n for n in free if types[n] == "date"]
    dates.sort(key=lambda n: _holds(table, n, "clock", trusted))
    if dates:
        return _extended(table, {"date": dates[0]}, free, trusted)
    for n in free:
        if _holds(table, n, "year", trusted) and len(parts := _extended(table, {"year": n}, free, trusted)) > 1:
            return parts
    return {}


def time_cells(table: Table, parts: TimeColumns) -> list[str]:
    """Each row's time as one text."""
    if len(parts) == 1:
        return list(map(str, table.cells[next(iter(parts.values()))]))

    def numbers(part: str, otherwise: int) -> list[int]:
        if part not in parts:
            return [otherwise] * len(table.lines)
        found = {cell: _number(cell, part) for cell in set(table.cells[parts[part]])}
        for cell in (cell for cell, number in found.items() if number is None):
            line = table.lines[table.cells[parts[part]].index(cell)]
            raise InputError(f"{table.name}, line {line}: {cell!r} is not a {part}")
        return [found[cell] or 0 for cell in table.cells[parts[part]]]

    if "date" in parts:
        dates = table.cells[parts["date"]]
    elif "week" in parts:
        dates = list(map(_monday, numbers("year", 0), numbers("week", 1)))
    else:
        months = numbers("month", 1) if "month" in parts else [3 * quarter - 2 for quarter in numbers("quarter", 1)]
        dates = list(map("{}-{:02}-{:02}".format, numbers("year", 0), months, numbers("day", 1)))
    if "clock" in parts:
        return [
            f"{date} {clock.replace('.', ':', 2 * (':' not in clock))}"
            for date, clock in zip(dates, table.cells[parts["clock"]])
        ]
    if "hour" in parts:
        hours = numbers("hour", 0)
        first = first_hour(table, parts)
        return list(map("{} {:02}:{:02}".format, dates, (hour - first for hour in hours), numbers("minute", 0)))
    return dates


def first_hour(table: Table, parts: TimeColumns) -> int:
    """Some number a day's hours from 1 to 24."""
    return int("hour" in parts and "24" in table.cells[parts["hour"]])


def _monday(year: int, week: int) -> str:
    fourth = np.datetime64(f"{year}-01-04")  # which is always in the first week (ISO 8601)
    return str(np.busday_offset(fourth, 0, "backward", "Mon") + np.timedelta64(week - 1, "W"))


def follows_the_calendar(values: Array, dates: Array) -> bool:
    """Whether a column is known from the date alone, as a weekday's number is."""
    days, months = dates.astype("datetime64[D]"), dates.astype("datetime64[M]")
    features: list[Callable[[], Array]] = [
        lambda: days.astype(int) % 7,
        lambda: months.astype(int) % 12,
        lambda: (dates - days).astype("timedelta64[h]").astype(int),
        lambda: (days - months).astype(int),
        lambda: dates.astype("datetime64[Y]").astype(int),
    ]
    if not 1 < len(np.unique(values)) <= 60 or (values % 1 != 0).any():
        return False
    for feature in features:
        kinds, firsts, places = np.unique(feature(), return_index=True, return_inverse=True)
        if len(values) >= 3 * len(kinds) and np.array_equal(values, values[firsts][places]):
            return True
    return False
