"""Series over time, and how a window of one becomes a model's input."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from seqlab.datasets.jobs.calendar import Calendar
from seqlab.datasets.metrics import Array
from seqlab.datasets.task import SPLITS, Split
from seqlab.errors import InputError

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 10_000
FEWEST_ROWS = 20
FEWEST_CHANGES = 5  # from which a series' own typical change is known
WINDOW_SCALE = 0.25  # a window strays several typical changes from its last value; this brings it near ±1


@dataclass(frozen=True)
class SeriesLayout:
    """What a table of series has besides its numbers."""

    time_column: str | None = None
    id_column: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)  # each column's values
    calendar: Calendar | None = None
    time_parts: dict[str, str] = field(default_factory=dict)  # if time is in several columns, the part that each holds
    first_hour: int = 0  # of a day, in a column of hours
    phases: dict[str, float] = field(default_factory=dict)  # by id: how long after the calendar's times its rows come
    notation: str | None = None  # of a lone column of dates, for `strftime`

    def times(self, series: str, places: Array) -> list[str] | None:
        if self.calendar is None:
            return None
        return replace(self.calendar, origin=self.calendar.origin + self.phases.get(series, 0)).names(places)


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    columns: list[str]
    targets: list[str]  # the columns to forecast
    layout: SeriesLayout
    starts: Mapping[str, int]  # each series' id, and its first place on the calendar
    given: Mapping[Split, list[Array]]  # of each series: (rows, columns and categories), with NaN for what is missing
    notes: tuple[str, ...] = ()

    @cached_property
    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps([self.columns, self.targets]).encode())
        for split in SPLITS:
            for rows in self.given.get(split, ()):
                digest.update(f"{split}{rows.shape}".encode() + rows.tobytes())
        return digest.hexdigest()

    def as_trained_on(self, parts: list[dict[Split, Array]]) -> tuple[SeriesLayout, list[int]]:
        """The layout with only the categories that vary in the training rows, and the columns that go with it."""
        seen = np.any([np.nan_to_num(by_split["train"]).any(axis=0) for by_split in parts], axis=0)
        kept = list(range(len(self.columns)))
        categories = {}
        first = len(self.columns)
        for name, values in self.layout.categories.items():
            if len(places := [n for n in range(len(values)) if seen[first + n]]) > 1:
                categories[name] = [values[n] for n in places]
                kept += [first + n for n in places]
            first += len(values)
        return replace(self.layout, categories=categories), kept

    def split(self, horizon: int) -> list[dict[Split, Array]]:
        """Each series in three parts, in time order. Those that were not given come off the end."""
        count = len(self.starts)
        if (longest := max(map(len, self.given["train"]))) < FEWEST_ROWS and len(self.given) < 3:
            raise InputError(f"{self.name} has {longest} rows in a series; forecasting needs at least {FEWEST_ROWS}")
        series = []
        for n in range(count):
            parts = {split: all_series[n] for split, all_series in self.given.items()}
            rows = len(self.given["train"][n])
            size = min(round(HELD_OUT_SHARE * rows), max(1, MOST_HELD_OUT // count))
            size = max(size, horizon) if 4 * horizon <= rows else size
            if "test" not in parts and "valid" in parts:
                parts["valid"], parts["test"] = np.array_split(parts["valid"], 2)
            for split in reversed(SPLITS):
                if split not in parts:
                    parts["train"], parts[split] = np.split(parts["train"], [len(parts["train"]) - size])
            series.append(parts)
        return series


def filled_from_the_past(values: Array) -> Array:
    """Each NaN becomes the latest value before it, if there is one."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]), axis=0)
    return np.take_along_axis(values, latest, axis=0)


def typical_changes(changes: Array, series: Array, count: int, otherwise: Array | None = None) -> Array:
    """(series, columns): the root mean square of each one's changes. One with too few, or none, gets a usual size."""
    sums, counts = np.zeros((2, count, changes.shape[1]))
    np.add.at(sums, series, np.nan_to_num(changes**2))
    np.add.at(counts, series, ~np.isnan(changes))
    is_known = (sums > 0) & ((counts >= FEWEST_CHANGES) | (count == 1 and otherwise is None))
    found = np.ma.array(np.sqrt(sums / np.maximum(counts, 1)), mask=~is_known)
    return np.where(is_known, found.data, np.ma.median(found, axis=0).filled(1) if otherwise is None else otherwise)


class History(NamedTuple):
    """Series end to end."""

    values: Array  # (rows, columns)
    filled: Array
    marks: Array  # (rows, categories' values and flags of missing values), of 0 and 1
    firsts: Array  # for each row, the first of its series
    numbers: Array  # for each row, its series' number
    scales: Array  # (series, columns): each one's typical change

    def scales_at(self, rows: Array) -> Array:
        return self.scales[self.numbers[rows]]


@dataclass(frozen=True)
class SeriesCodec:
    columns: list[str]
    targets: list[int]
    scales: list[float]  # each column's typical change in training data
    length: int
    ahead: list[int]  # the steps that are forecast. An answer has each target for the first, and then for the next
    ranges: list[tuple[float, float]] = field(default_factory=list)  # of each column in training data
    flags_missing: bool = False
    layout: SeriesLayout = field(default_factory=SeriesLayout)
    margins: list[float] = field(default_factory=list)  # half the width of each answer's interval, in typical changes
    # With several series, by id: each one's own typical changes, and by how much its intervals are wider than others'.
    series_scales: dict[str, list[float]] = field(default_factory=dict)
    spreads: dict[str, list[float]] = field(default_factory=dict)
    keeps_sign: bool = False  # whether a target that was never negative is kept from becoming so
    kind: Literal["forecasting"] = "forecasting"

    @property
    def levels(self) -> slice:
        """The features that are the same at every step of a window."""
        return slice(len(self.columns), 2 * len(self.columns))

    def _scales_of(self, name: str, rows: Array) -> list[float]:
        """A series that is new to a model of several is measured by its own past."""
        if not self.series_scales or name in self.series_scales:
            return self.series_scales.get(name, self.scales)
        values = rows[:, : len(self.columns)]
        changes = np.concatenate([values[step:] - values[:-step] for step in self.ahead[:: 1 + len(self.ahead) // 50]])
        return typical_changes(changes, np.zeros(len(changes), int), 1, np.array(self.scales))[0].tolist()

    def history(self, named: Mapping[str, Array]) -> History:
        series = list(named.values())
        scales = np.array([self._scales_of(*pair) for pair in named.items()])
        whole = np.concatenate(series)
        lengths = list(map(len, series))
        width = len(self.columns)
        values = whole[:, :width]
        marks = np.nan_to_num(whole[:, width:])
        if self.flags_missing:
            marks = np.hstack([marks, np.isnan(values)])
        filled = np.concatenate([filled_from_the_past(rows[:, :width]) for rows in series])
        numbers = np.repeat(np.arange(len(series)), lengths)
        return History(values, filled, marks, (np.cumsum(lengths) - lengths)[numbers], numbers, scales)

    def windows(self, history: History, lasts: Array) -> Array:
        """(length, len(lasts), features). Before its first row, a series is taken to have been constant.

        The values are relative to the last, so that a trend never leaves the range seen in training. The last itself
        follows, held within that range, and then the marks.
        """
        rows = np.maximum(lasts + np.arange(1 - self.length, 1)[:, None], history.firsts[lasts])
        last = history.filled[lasts]
        parts = [(np.take(history.filled, rows, axis=0) - last) * (WINDOW_SCALE / history.scales_at(lasts))]
        if self.ranges:
            low, high = np.transpose(self.ranges)
            level = np.clip((2 * last - low - high) / np.where(high > low, high - low, 1), -1, 1)
            parts += [np.broadcast_to(level, parts[0].shape), np.take(history.marks, rows, axis=0)]
        windows = np.concatenate(parts, axis=2, dtype=np.float32)
        windows[np.isnan(windows)] = 0  # before a column's first value
        return windows

    def in_data_units(self, answers: Array, scales: Array) -> Array:
        """(examples, outputs) of scaled changes → (examples, steps ahead, targets)."""
        return answers.reshape(len(answers), len(self.ahead), -1) * scales[:, None, self.targets]

    def forecasts(self, history: History, lasts: Array, answers: Array) -> Array:
        return history.filled[lasts][:, None, self.targets] + self.in_data_units(answers, history.scales_at(lasts))

    def with_intervals(self, history: History, lasts: Array, answers: Array, ids: list[str]) -> list[Array]:
        """The forecasts, and then their lowest and highest likely values if those are known."""
        found = [values := self.forecasts(history, lasts, answers)]
        if self.margins:
            spreads = np.array([self.spreads.get(name, [1.0] * len(self.targets)) for name in ids])
            margins = self.in_data_units(np.tile(self.margins, (len(lasts), 1)), history.scales_at(lasts))
            margins *= spreads[history.numbers[lasts], None]
            found += [values - margins, values + margins]
        if not self.keeps_sign:
            return found
        # A falling series that has never rested at 0 may well go through it.
        least = np.array(self.ranges)[self.targets, 0]
        never_negative = (least >= 0) & ~(history.values[:, self.targets] < 0).any(axis=0)
        return [
            np.where(never_negative & ((least == 0) | (values >= 0)), np.maximum(bound, 0), bound) for bound in found
        ]
