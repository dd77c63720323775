"""Series over time, and how a window of one becomes a model's input."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from seqlab.datasets.jobs.calendar import Calendar
from seqlab.datasets.metrics import Array
from seqlab.datasets.task import SPLITS, Split
from seqlab.errors import InputError

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 10_000
FEWEST_ROWS = 20
WINDOW_SCALE = 0.25  # a window strays several typical changes from its last value; this brings it near ±1
COVERAGE = 0.9  # of a forecast's interval


@dataclass(frozen=True)
class SeriesLayout:
    """What a table of series has besides its numbers."""

    time_column: str | None = None
    id_column: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)  # each column's values
    calendar: Calendar | None = None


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

    def split(self, horizon: int) -> list[dict[Split, Array]]:
        """Each series in three parts, in time order. Those that were not given come off the end."""
        count = len(self.starts)
        if (longest := max(map(len, self.given["train"]))) < FEWEST_ROWS and len(self.given) < 3:
            raise InputError(f"{self.name} has {longest} rows in a series; forecasting needs at least {FEWEST_ROWS}")
        series = []
        for n in range(count):
            parts, rows = {split: own[n] for split, own in self.given.items()}, len(self.given["train"][n])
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


class History(NamedTuple):
    """Series end to end."""

    values: Array  # (rows, columns)
    filled: Array
    marks: Array  # (rows, categories' values and flags of missing values), of 0 and 1
    firsts: Array  # for each row, the first of its series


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
    margins: list[float] = field(default_factory=list)  # half the width of each answer's interval
    kind: Literal["forecasting"] = "forecasting"

    def history(self, series: list[Array]) -> History:
        whole, lengths, width = np.concatenate(series), list(map(len, series)), len(self.columns)
        values, marks = whole[:, :width], np.nan_to_num(whole[:, width:])
        if self.flags_missing:
            marks = np.hstack([marks, np.isnan(values)])
        filled = np.concatenate([filled_from_the_past(rows[:, :width]) for rows in series])
        return History(values, filled, marks, np.repeat(np.cumsum(lengths) - lengths, lengths))

    def windows(self, history: History, lasts: Array) -> Array:
        """(length, len(lasts), features). Before its first row, a series is taken to have been constant.

        The values are relative to the last, so that a trend never leaves the range seen in training. The last itself
        follows, held within that range, and then the marks.
        """
        rows = np.maximum(lasts + np.arange(1 - self.length, 1)[:, None], history.firsts[lasts])
        last = history.filled[lasts]
        parts = [(np.take(history.filled, rows, axis=0) - last) * (WINDOW_SCALE / np.array(self.scales))]
        if self.ranges:
            low, high = np.transpose(self.ranges)
            level = np.clip((2 * last - low - high) / np.where(high > low, high - low, 1), -1, 1)
            parts += [np.broadcast_to(level, parts[0].shape), np.take(history.marks, rows, axis=0)]
        windows = np.concatenate(parts, axis=2, dtype=np.float32)
        windows[np.isnan(windows)] = 0  # before a column's first value
        return windows

    def in_own_units(self, answers: Array) -> Array:
        """(examples, outputs) of scaled changes → (examples, steps ahead, targets)."""
        return answers.reshape(len(answers), len(self.ahead), -1) * np.array(self.scales)[self.targets]

    def forecasts(self, history: History, lasts: Array, answers: Array) -> Array:
        return history.filled[lasts][:, None, self.targets] + self.in_own_units(answers)
