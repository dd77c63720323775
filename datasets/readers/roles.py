"""In a table of numbers: which column is the time, which tells the series apart, and which holds labels."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from itertools import groupby

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.columns import column_types, repeats
from seqlab.datasets.readers.groups import is_named_as_a_group
from seqlab.datasets.readers.header import LABEL_NAMES, TIME_NAMES, is_id, plain
from seqlab.datasets.readers.hints import Hints
from seqlab.datasets.readers.numbers import read_numbers
from seqlab.datasets.readers.table import Table, column_names, column_number
from seqlab.datasets.readers.time_columns import TimeColumns, counts_time, time_cells, time_columns, with_finer_parts
from seqlab.datasets.readers.times import COMPACT, Times, read_times
from seqlab.errors import InputError

FEWEST_STEPS = 4  # numbers in a row, for it to be a sequence
FEWEST_UCR_STEPS, MANY_SEQUENCES = 12, 20
WEEKDAYS = 5
CYCLES = {"weekday", "day of week", "dow", "season", "shift", "hour"}  # names of categories that come round in turn


def _is_regular(times: Array) -> bool:
    steps = np.diff(times)
    return len(steps) > 1 and np.mean(np.abs(steps / np.median(steps) - 1) < 0.12) >= 0.9  # months differ a little


class Roles:
    def __init__(self, table: Table, hints: Hints) -> None:
        self.table = table
        self.hints = hints
        self.types = column_types(table)
        self.label_given, self.id_given, self.group_given = (
            None if name is None else column_number(name, table.columns)
            for name in (hints.label_column, hints.id_column, hints.group_column)
        )
        free = [n for n in range(len(table.columns)) if n not in (self.label_given, self.id_given, self.group_given)]
        self.time_parts = self._time_parts(free)
        self.free = [n for n in free if n not in self.time_parts.values()]
        self.dates = [n for n in self.free if self.types[n] == "date"]
        asked_for = {column_number(name, table.columns) for name in hints.columns if name in table.columns}
        self.clocks = [n for n in self.free if self.types[n] == "number" and n not in asked_for and self._is_clock(n)]
        self.numeric = [n for n in self.free if self.types[n] == "number" and n not in self.clocks]
        self.categories = [
            n
            for n in self.free
            if self.types[n] == "words" and repeats(table.cells[n]) and len(set(table.cells[n])) > 1
        ]

    def name(self, n: int) -> str:
        return plain(self.table.columns[n])

    def where(self, n: int) -> str:
        return f"{self.table.name}, {self.table.columns[n]!r}"

    def numbers(self, n: int) -> Array:
        cells = [str(cell) for cell in self.table.cells[n]]
        return read_numbers(self.where(n), cells, self.table.lines, self.hints.decimal)

    def _is_clock(self, n: int) -> bool:
        """Named as one and behaving as one; or a first column of whole numbers in equal steps, beside others."""
        cells = self.table.cells[n]
        if is_id(self.table.columns[n]):
            return True
        if self.name(n) in TIME_NAMES:
            return counts_time(self.numbers(n))
        if n or self.types.count("number") < 2 or not all(cell.isdecimal() for cell in cells):
            return False
        steps = Counter(np.diff(self.numbers(n)).tolist())
        rising = self.table.columns[n] == "column 1" and min(steps, default=0) > 0 and min(map(len, cells)) > 4
        return (len(steps) == 1 and 0 not in steps) or rising

    def _time_parts(self, free: list[int]) -> TimeColumns:
        table = self.table
        given = self.hints.time_column
        if given is None:
            if parts := time_columns(table, self.types, free, trusted=False):
                return parts
            clocks = [
                n for n in free if self.types[n] == "number" and not is_id(table.columns[n]) and self._is_clock(n)
            ]
            return {"number": clocks[0]} if len(clocks) == 1 else {}
        named = [column_number(name, table.columns) for name in column_names(given, table.columns)]
        if len(named) == 1:
            is_date = self.types[named[0]] != "number"
            return with_finer_parts(table, named[0], free) if is_date else {"number": named[0]}
        if len(parts := time_columns(table, self.types, named, trusted=True)) < len(named):
            raise InputError(
                f"{table.name}: {given} do not make up a time; give a date or a year, and then such parts as the "
                "month, the day and the hour"
            )
        return parts

    @property
    def time(self) -> int | None:
        """The first of the columns that hold it."""
        return next(iter(self.time_parts.values()), None)

    @cached_property
    def time_cells(self) -> list[str]:
        return time_cells(self.table, self.time_parts)

    @cached_property
    def dated(self) -> bool:
        return self.time is not None and (
            "number" not in self.time_parts or all(map(COMPACT.fullmatch, self.time_cells))
        )

    def times(self, groups: list[Array]) -> Times:
        assert self.time is not None
        if self.dated:
            return read_times(self.where(self.time), self.time_cells, self.table.lines, groups)
        if np.isnan(times := self.numbers(self.time)).any():
            raise InputError(
                f"{self.where(self.time)}, line {self.table.lines[np.isnan(times).argmax()]}: the time is missing"
            )
        return Times(times)

    def in_time_order(self, rows: Array, times: Array) -> Array:
        assert self.time is not None
        rows = rows[np.argsort(times[rows], kind="stable")]
        if len(same := np.flatnonzero(np.diff(times[rows]) == 0)):
            first, second = (self.table.lines[row] for row in rows[same[0] : same[0] + 2])
            raise InputError(
                f"{self.where(self.time)}: lines {first} and {second} are both {self.time_cells[rows[same[0]]]!r}; "
                "a series has one row for each time. If there are several, name their column with --set id_column=NAME"
            )
        return rows

    def _in_blocks(self, n: int) -> bool:
        return sum(1 for _ in groupby(self.table.cells[n])) == len(set(self.table.cells[n]))

    def _has_its_own_times(self, n: int) -> bool:
        """Whether its values name series that run side by side, though no two share a time."""
        if self.name(n) in TIME_NAMES | CYCLES or len(set(self.table.cells[n])) > len(self.table.lines) / FEWEST_STEPS:
            return False
        groups = list(self._rows_by(n).values())
        times = self.times(groups).seconds
        each = [np.sort(times[rows]) for rows in groups]
        if max(times[0] for times in each) >= min(times[-1] for times in each) or not all(map(_is_regular, each)):
            return False
        if not self._in_blocks(n) and not _is_regular(np.sort(times)) and len(groups) < WEEKDAYS:
            raise InputError(
                f"{self.where(n)} may name several series on different days, or be a category of one; "
                "say which with --set id_column=NAME or --set ignore=NAME"
            )
        return self._in_blocks(n)

    @cached_property
    def id(self) -> int | None:
        """The column that tells several series apart."""
        if self.id_given is not None:
            return self.id_given
        cells = self.table.cells
        named = [n for n in self.free if is_id(self.table.columns[n]) and 1 < len(set(cells[n])) <= len(cells[n]) / 2]
        candidates = [n for n in dict.fromkeys([*named, *self.categories]) if self.name(n) not in LABEL_NAMES]
        if self.time is not None:
            if len(set(self.time_cells)) == len(self.time_cells):
                in_blocks = next((n for n in named if self._in_blocks(n)), None)
                return next((n for n in candidates if self._has_its_own_times(n)), in_blocks)
            numbered = [
                n
                for n in self.numeric
                if repeats(cells[n]) and len(set(cells[n])) <= 1.5 * len(cells[n]) / len(set(self.time_cells))
            ]
            return next(
                (n for n in (*candidates, *numbered) if len(set(zip(cells[n], self.time_cells))) == len(cells[n])), None
            )
        for n in candidates:
            if self.name(n) in TIME_NAMES | CYCLES:
                continue
            if n in named or self._in_blocks(n):
                return n
            if cells[n][(count := len(set(cells[n]))) :] == cells[n][:-count]:
                raise InputError(
                    f"{self.where(n)} goes round in turn, so it may name several series or be a category of one; "
                    "say which with --set id_column=NAME or --set ignore=NAME, or add a column of times"
                )
        return None

    def groups(self) -> dict[str, Array]:
        """The rows of each series, as the file has them."""
        if self.id is None:
            return {"": np.arange(len(self.table.lines))}
        if "" in (groups := self._rows_by(self.id)):
            raise InputError(f"{self.where(self.id)}, line {self.table.lines[groups[''][0]]}: the id is missing")
        return groups

    def _rows_by(self, n: int) -> dict[str, Array]:
        rows = defaultdict(list)
        for row, name in enumerate(self.table.cells[n]):
            rows[name].append(row)
        return {name: np.array(numbers) for name, numbers in rows.items()}

    @cached_property
    def class_label(self) -> int | None:
        """The column of labels, if these are labelled sequences and not series to forecast."""
        cells = self.table.cells
        asked = self.hints.kind in ("sequences", "regression")
        if self.label_given is not None and (asked or self.types[self.label_given] == "words"):
            return self.label_given
        in_rows = self.in_rows
        if (given := self.label_given) is not None:
            stands_apart = repeats(cells[given]) or not re.search(r"\d", self.name(given))
            return given if (in_rows and stands_apart) or self._is_one_for_each_id(given) else None
        for n in (n for n in self.free if self.name(n) in LABEL_NAMES):
            may_be_a_series = self.name(n) in ("y", "target") or not repeats(cells[n])
            if asked or in_rows or not may_be_a_series or self._is_one_for_each_id(n):
                return n
        if len(self.categories) == 1 and (asked or in_rows):
            return self.categories[0]
        first = self.numbers(0) if self.types[0] == "number" and repeats(cells[0]) else np.array([0.5])
        is_ucr = len(self.numeric) > FEWEST_UCR_STEPS and self.table.columns[0] == "column 1" and not repeats(cells[1])
        if (asked or is_ucr) and not (first % 1).any():
            return 0
        self._check_no_doubt()
        return None

    def _is_one_for_each_id(self, n: int) -> bool:
        if self.id is None or len(ids := set(self.table.cells[self.id])) < MANY_SEQUENCES / 2:
            return False
        return len(set(zip(self.table.cells[self.id], self.table.cells[n]))) == len(ids)

    @cached_property
    def in_rows(self) -> bool:
        """Whether each row is a sequence, in columns such as t0, t1, t2 and t3."""
        stems = Counter(re.sub(r"\d+", "", self.name(n)) for n in self.numeric if re.search(r"\d", self.name(n)))
        others = sum(is_named_as_a_group(self.table.columns[n]) for n in self.numeric)
        return self.time is None and max(stems.values(), default=0) >= max(FEWEST_STEPS, len(self.numeric) - others - 1)

    def _check_no_doubt(self) -> None:
        for n in self.categories:
            if n == self.id or self.name(n) in TIME_NAMES | CYCLES:
                continue
            if self.id is None:
                doubtful = self.time is None and len(self.numeric) >= FEWEST_STEPS
            else:
                ids = self.table.cells[self.id]
                doubtful = len(set(zip(ids, self.table.cells[n]))) == len(set(ids)) >= MANY_SEQUENCES
            if doubtful or self.hints.kind in ("sequences", "regression"):
                raise InputError(
                    f"{self.where(n)} may hold labels to learn, or a category beside series to forecast; "
                    "say which with --label-column NAME or --kind forecasting"
                )
