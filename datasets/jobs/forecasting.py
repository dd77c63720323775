"""Forecasting: from a window of a series, predict how much it will have changed `horizon` steps on.

series  3  4  6  7 | 9
input  -4 -3 -1  0          relative to the last value, so that a trend never leaves the range seen in training
answer               2
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from seqlab.datasets.metrics import MSE, RMSE, Answers, Array
from seqlab.datasets.task import SPLITS, Batch, Split, Task

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 10_000
HELD_OUT_BATCH = 64
FEWEST_ROWS = 20
MEAN = "mean of the training rows"
WINDOW_SCALE = 0.25  # a window strays several typical changes from its last value; this brings it near ±1


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    columns: list[str]
    targets: list[str]  # the columns to forecast
    parts: Mapping[Split, Array]  # (rows, columns), each following the one before in time
    notes: tuple[str, ...] = ()

    @cached_property
    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps([self.columns, self.targets]).encode())
        for split in SPLITS:
            digest.update(repr(self.parts[split].shape).encode() + self.parts[split].tobytes())
        return digest.hexdigest()


def split_series(name: str, given: Mapping[Split, Array]) -> dict[Split, Array]:
    """Take the held-out parts that were not given from the end of the training part."""
    parts = dict(given)
    if len(parts["train"]) < FEWEST_ROWS:
        raise ValueError(f"{name} has {len(parts['train'])} rows; forecasting needs at least {FEWEST_ROWS}")
    size = min(round(HELD_OUT_SHARE * len(parts["train"])), MOST_HELD_OUT)
    if "test" not in parts and "valid" in parts:
        if len(parts["valid"]) < 2:
            raise ValueError(f"{name}'s validation rows are too few to take test rows from")
        parts["valid"], parts["test"] = np.array_split(parts["valid"], 2)
    for split in reversed(SPLITS):
        if split not in parts:
            parts["train"], parts[split] = parts["train"][:-size], parts["train"][-size:]
    return parts


@dataclass(frozen=True)
class SeriesCodec:
    columns: list[str]
    targets: list[int]
    scales: list[float]  # each column's typical change in training data
    length: int
    kind: Literal["forecasting"] = "forecasting"

    def windows(self, values: Array, lasts: Array) -> Array:
        """(length, len(lasts), columns). Before the first row, the series is taken to have been constant."""
        rows = np.maximum(lasts + np.arange(1 - self.length, 1)[:, None], 0)
        return (values[rows] - values[lasts]) * (WINDOW_SCALE / np.array(self.scales))


class Forecasting(Task):
    kind, loss, readout = "forecasting", "squared", "last"
    metric, baseline_name = MSE, "last value"
    other_metrics = (RMSE,)
    codec: SeriesCodec

    def __init__(self, series: Series, length: int, horizon: int = 1) -> None:
        self.name, self.length, self.horizon = series.name, length, horizon
        train, valid, test = (series.parts[split] for split in SPLITS)
        if len(train) < horizon + 2:
            raise ValueError(f"{series.name} has {len(train)} training rows, too few for a horizon of {horizon}")
        self.values = np.concatenate([train, valid, test])
        stops = np.cumsum([len(train), len(valid), len(test)])
        self.rows = dict(zip(SPLITS, map(np.arange, [horizon, *stops], stops)))  # those to be predicted
        scales = np.sqrt(np.mean((train[horizon:] - train[:-horizon]) ** 2, axis=0))
        targets = [series.columns.index(name) for name in series.targets]
        self.codec = SeriesCodec(series.columns, targets, np.where(scales > 0, scales, 1).tolist(), length)

        self.features, self.outputs = len(series.columns), len(targets)
        distance = "1 step" if horizon == 1 else f"{horizon} steps"
        self.summary = f"forecast {', '.join(series.targets)} {distance} ahead"
        self._mean = train[:, targets].mean(axis=0)
        if self._error_of_the_mean("valid") < self.trivial_score("valid"):  # as in a series of noise about a level
            self.baseline_name = MEAN
        self.baseline = self.trivial_score("test")
        self.checksum = series.checksum
        self.notes = (
            f"In time order, {len(train):,} rows train, {len(valid):,} validate and {len(test):,} test. Errors are "
            "scaled so that repeating the last value scores 1 on the training rows.",
            *series.notes,
        )

    def trivial_score(self, split: Split) -> float:
        if self.baseline_name == MEAN:
            return self._error_of_the_mean(split)
        return float(np.mean(self._changes(self.rows[split]) ** 2))

    def _error_of_the_mean(self, split: Split) -> float:
        targets = self.codec.targets
        errors = self.values[self.rows[split]][:, targets] - self._mean
        return float(np.mean((errors / np.array(self.codec.scales)[targets]) ** 2))

    def _changes(self, rows: Array) -> Array:
        return ((self.values[rows] - self.values[rows - self.horizon]) / self.codec.scales)[:, self.codec.targets]

    def _batch(self, rows: Array) -> Batch:
        return Batch(self.codec.windows(self.values, rows - self.horizon), self._changes(rows))

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([0, seed])
        while True:
            yield from map(
                self._batch, np.array_split(rng.permutation(self.rows["train"]), self.epoch_steps(batch_size))
            )

    def epoch_steps(self, batch_size: int) -> int:
        return -(-len(self.rows["train"]) // batch_size)

    def read(self, split: Split) -> Iterator[Batch]:
        rows = self.rows[split]
        return map(self._batch, np.split(rows, range(HELD_OUT_BATCH, len(rows), HELD_OUT_BATCH)))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.length, batch_size), (self.length, HELD_OUT_BATCH)]

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        """With one target, also the root of the error in its own units."""
        error = float(answers.losses.mean()) / self.outputs
        return {"mse": error} | (
            {"rmse": error**0.5 * self.codec.scales[self.codec.targets[0]]} if self.outputs == 1 else {}
        )
