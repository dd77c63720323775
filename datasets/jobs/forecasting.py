"""Forecasting: from a window of a series, predict how much it will have changed at each of the next `horizon` steps.

series  3  4  6  7 | 9  8
input  -4 -3 -1  0             relative to the last value
answer               2  1
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from seqlab.datasets.jobs import intervals
from seqlab.datasets.jobs.series import Series, SeriesCodec, typical_changes
from seqlab.datasets.metrics import MAE, MSE, RMSE, Answers, Array
from seqlab.datasets.task import SPLITS, Batch, Split, Task
from seqlab.errors import InputError

HELD_OUT_BATCH = 256
MEAN = "mean of the training rows"
MOST_OUTPUTS = 100_000
MOST_ERRORS = 200_000  # on training rows, from which intervals are worked out
MOST_TARGETS_SHOWN, LONGEST_SEASON, ROWS_FOR_STATISTICS = 8, 400, 20_000
SHORTEST_WINDOW, LONGEST_WINDOW = 32, 96
FEWEST_BLOCKS, MOST_BLOCKS = 5, 30


class Forecasting(Task):
    kind, loss, readout = "forecasting", "squared", "last"
    metric = MSE
    baseline_name = "last value"
    codec: SeriesCodec

    def __init__(self, series: Series, length: int, horizon: int = 1) -> None:
        self.name = series.name
        self.length = length
        self.horizon = horizon
        self.series = series
        parts = series.split(horizon)
        targets = [series.columns.index(name) for name in series.targets]
        layout, kept = series.as_trained_on(parts)
        whole = [np.concatenate([by_split[split] for split in SPLITS])[:, kept] for by_split in parts]
        sizes = np.array([[len(by_split[split]) for split in SPLITS] for by_split in parts])
        self.outputs = horizon * len(targets)
        if sizes[:, 0].max() < horizon + 2 or sizes[:, 1:].max(axis=0).min() < horizon:
            raise InputError(f"{series.name} has {max(map(len, whole)):,} rows, too few for a horizon of {horizon:,}")
        if self.outputs > MOST_OUTPUTS:
            raise InputError(f"that is {self.outputs:,} values to forecast at a time; the limit is {MOST_OUTPUTS:,}")
        self.stops = np.repeat(np.cumsum(sizes), sizes.ravel())  # for each row, the end of its part of its series
        self.splits = np.repeat(np.tile(np.arange(3), len(parts)), sizes.ravel())

        train = np.concatenate([by_split["train"] for by_split in parts])[:, : len(series.columns)]
        if (empty := np.isnan(train).all(axis=0)).any():
            raise InputError(f"{series.name} has no value of {series.columns[empty.argmax()]!r} in its training rows")
        ranges = list(zip(np.nanmin(train, axis=0).tolist(), np.nanmax(train, axis=0).tolist()))
        ahead = list(range(1, horizon + 1))
        unscaled = [1.0] * len(ranges)
        self.codec = SeriesCodec(
            series.columns,
            targets,
            unscaled,
            length,
            ahead,
            ranges,
            bool(np.isnan(train).any()),
            layout,
            keeps_sign=True,
        )
        self.history = self.codec.history(dict(zip(series.starts, whole)))
        self.lasts = {split: self._lasts(split) for split in SPLITS}  # the last row of each example's window
        scales = self._typical_changes()
        self.history = self.history._replace(scales=scales)
        each = dict(zip(series.starts, scales.tolist())) if len(scales) > 1 else {}
        self.codec = replace(self.codec, scales=np.median(scales, axis=0).tolist(), series_scales=each)
        self.features = self.codec.windows(self.history, np.zeros(1, int)).shape[2]

        what = "value" if horizon == 1 else f"{horizon} values"
        self.summary = f"forecast the next {what} of {', '.join(series.targets)}"
        self.other_metrics = (RMSE, MAE)
        if len(targets) > 1:
            shown = enumerate(series.targets[:MOST_TARGETS_SHOWN], 1)
            self.other_metrics = tuple(replace(RMSE, name=f"rmse_{n}", label=f"RMSE of {name}") for n, name in shown)
        self._means = np.zeros_like(self.history.filled[:, targets])
        for first, by_split in zip(np.unique(self.history.firsts), parts):
            self._means[first:] = np.ma.masked_invalid(by_split["train"][:, targets]).mean(axis=0).filled(0)
        if self._score_of(MEAN, "valid")["mse"] < self.trivial_score("valid"):  # as in a series of noise about a level
            self.baseline_name = MEAN
        self.baseline = self.trivial_score("test")
        self.checksum = series.checksum
        rows = sizes.sum(axis=0)
        self.notes = (
            f"In time order, {rows[0]:,} rows train, {rows[1]:,} validate and {rows[2]:,} test. The mean squared error "
            "is scaled so that repeating the last value scores 1 on the training rows of each series.",
            *series.notes,
        )

    def _lasts(self, split: Split) -> Array:
        """Rows that are followed by one of the split, with something to score."""
        rows = np.flatnonzero(self.splits == SPLITS.index(split))
        lasts = rows[rows > self.history.firsts[rows]] - 1
        known = np.cumsum(~np.isnan(self.history.values[:, self.codec.targets]), axis=0)
        ends = np.minimum(lasts + self.horizon, self.stops[lasts + 1] - 1)
        if not len(lasts := lasts[((known[ends] > known[lasts]) & (known[lasts] > 0)).any(axis=1)]):
            raise InputError(f"{self.name} has no values to forecast in its {split} rows")
        return lasts

    def _differences(self, lasts: Array, columns: list[int] | slice) -> Array:
        """(examples, horizon, columns), with NaN where a value is missing or belongs to a later split."""
        rows = lasts[:, None] + np.arange(1, self.horizon + 1)
        stops = self.stops[lasts + 1][:, None]
        later = np.take(self.history.values, np.minimum(rows, stops - 1), axis=0)
        return np.where((rows < stops)[..., None], later - self.history.filled[lasts][:, None], np.nan)[..., columns]

    def _typical_changes(self) -> Array:
        lasts = self.lasts["train"]
        sample = lasts[:: 1 + len(lasts) * self.horizon * len(self.codec.columns) // 10**7]
        changes = self._differences(sample, slice(None)).reshape(-1, len(self.codec.columns))
        return typical_changes(changes, self.history.numbers[sample].repeat(self.horizon), len(self.series.starts))

    def _changes(self, lasts: Array) -> Array:
        targets = self.codec.targets
        return (self._differences(lasts, targets) / self.history.scales_at(lasts)[:, None, targets]).reshape(
            len(lasts), -1
        )

    def _score_of(self, baseline: str, split: Split) -> dict[str, float]:
        lasts = self.lasts[split]
        targets = self.codec.targets
        right = self._changes(lasts)
        given = np.zeros((len(lasts), self.outputs))
        if baseline == MEAN:
            change = self._means[lasts] - self.history.filled[lasts][:, targets]
            given = np.tile(change / self.history.scales_at(lasts)[:, targets], self.horizon)
        return self.measure(split, Answers(np.empty(0), given, right))

    def trivial_scores(self, split: Split) -> dict[str, float]:
        return self._score_of(self.baseline_name, split)

    def trivial_score(self, split: Split) -> float:
        return self.trivial_scores(split)["mse"]

    def likely_season(self) -> int:
        """The lag at which the training rows repeat best, and better than at the lags beside it. 1 if there is none."""
        rows = np.flatnonzero(self.splits == 0)[-ROWS_FOR_STATISTICS:]
        targets = self.codec.targets[:MOST_TARGETS_SHOWN]
        errors = []
        values = self.history.values[:, targets] / self.history.scales[:, targets][self.history.numbers]
        for lag in range(1, min(LONGEST_SEASON, int((rows - self.history.firsts[rows]).max()) // 2) + 2):
            reachable = rows[rows - lag >= self.history.firsts[rows]]
            squares = (values[reachable] - values[reachable - lag]) ** 2
            errors.append(np.nansum(squares) / known if (known := np.count_nonzero(~np.isnan(squares))) else np.inf)
        dips = [
            n for n in range(1, len(errors) - 1) if errors[n] < min(errors[n - 1], errors[n + 1], 0.8 * max(errors[:n]))
        ]
        best = min((errors[n] for n in dips), default=0)
        return next((n + 1 for n in dips if errors[n] <= 1.2 * best + 1e-12), 1)  # a multiple is as good, but for noise

    def fitting_window(self) -> int:
        """Long enough to hold two seasons and two horizons, within what trains quickly."""
        return int(np.clip(2 * max(self.likely_season(), self.horizon), SHORTEST_WINDOW, LONGEST_WINDOW))

    def with_window(self, length: int) -> "Forecasting":
        """The same examples, with more or less of their past."""
        task = copy.copy(self)
        task.length = length
        task.codec = replace(self.codec, length=length)
        return task

    def _batch(self, lasts: Array) -> Batch:
        return Batch(self.codec.windows(self.history, lasts), self._changes(lasts))

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([0, seed])
        while True:
            yield from map(
                self._batch, np.array_split(rng.permutation(self.lasts["train"]), self.epoch_steps(batch_size))
            )

    def epoch_steps(self, batch_size: int) -> int:
        return -(-len(self.lasts["train"]) // batch_size)

    def read(self, split: Split) -> Iterator[Batch]:
        lasts = self.lasts[split]
        return map(self._batch, np.split(lasts, range(HELD_OUT_BATCH, len(lasts), HELD_OUT_BATCH)))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.length, batch_size), (self.length, HELD_OUT_BATCH)]

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        """The scaled error, and errors in the targets' own units."""
        known = ~np.isnan(answers.right)
        errors = np.ma.array(answers.given - answers.right, mask=~known, dtype=np.float64)
        unscaled: Any = self.codec.in_data_units(errors, self.history.scales_at(self.lasts[split]))
        scores = {"mse": float(np.mean(errors.compressed() ** 2))}
        if len(self.codec.targets) == 1:
            return scores | {
                "rmse": float(np.mean(unscaled.compressed() ** 2)) ** 0.5,
                "mae": float(np.abs(unscaled).mean()),
            }
        by_target = np.sqrt((unscaled**2).mean(axis=(0, 1)))
        return scores | {
            m.name: float(error) for m, error in zip(self.other_metrics, by_target) if error is not np.ma.masked
        }

    def block_scores(self, answers: Answers) -> list[float]:
        """Errors that are near in time are alike, so a block is a stretch of it."""
        count = int(np.clip(len(answers.right) // (4 * self.horizon + 4), FEWEST_BLOCKS, MOST_BLOCKS))
        blocks = np.array_split(answers.given - answers.right, min(count, len(answers.right)))
        return [float(np.nanmean(errors**2)) for errors in blocks]

    def one_example(self) -> Batch:
        return self._batch(self.lasts["valid"][:1])

    def calibrated(self, answer: Callable[[Batch], Array]) -> SeriesCodec:
        """With intervals for each series, target and step ahead, unless there are too few errors to know them."""
        train = self.lasts["train"]
        lasts = [train[:: 1 + len(train) * self.outputs // MOST_ERRORS], self.lasts["valid"]]
        errors = []
        for split_lasts in lasts:
            batches = map(self._batch, np.split(split_lasts, range(HELD_OUT_BATCH, len(split_lasts), HELD_OUT_BATCH)))
            flat = np.concatenate([answer(batch) - batch.targets for batch in batches])
            errors.append(flat.reshape(len(split_lasts), self.horizon, -1))
        numbers = [self.history.numbers[split_lasts] for split_lasts in lasts]
        count = len(self.series.starts)
        spreads = intervals.spreads(np.concatenate(errors), np.concatenate(numbers), count)
        spreads = spreads if count > 1 else np.ones_like(spreads)
        margins = intervals.margins(
            *(split_errors / spreads[series, None] for split_errors, series in zip(errors, numbers))
        )
        if not np.isfinite(margins).all():
            return self.codec
        each = dict(zip(self.series.starts, spreads.tolist())) if count > 1 else {}
        return replace(self.codec, margins=margins.ravel().tolist(), spreads=each)
