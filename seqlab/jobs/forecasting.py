"""Forecasting: give the next values of one or more series."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array
from seqlab.arch.turns import Turns
from seqlab.datasets import Batch, Forecasting, Task
from seqlab.datasets.jobs.series import Series, SeriesCodec, SeriesLayout
from seqlab.datasets.metrics import Answers
from seqlab.datasets.readers import Hints, Reading, open_table, tidied
from seqlab.datasets.readers.series import Numbers, series_like
from seqlab.datasets.readers.table import Table
from seqlab.datasets.task import NO_TARGETS, SPLITS, Split, TaskInterface
from seqlab.errors import InputError
from seqlab.jobs.base import (
    Answer,
    Facts,
    Job,
    ReadInputs,
    ShownInput,
    Splitting,
    numbers_text,
    refuse_row,
    require_numbers,
)
from seqlab.jobs.forecast_review import coverage, errors_and_lines
from seqlab.jobs.forecast_rows import forecast
from seqlab.jobs.step_streams import Forecasts


def _joined_series(name: str, given: Mapping[Split, Numbers], notes: list[str]) -> Series:
    """Each held-out file goes on from the one before, after whatever gap its times show."""
    first = given["train"]
    parts = dict[Split, list[Array]]()
    ends = {key: first.starts[key] for key in first.series}
    for split in filter(given.__contains__, SPLITS):
        held_out = given[split]
        parts[split] = []
        if held_out.series.keys() != first.series.keys():
            odd = min(held_out.series.keys() ^ first.series.keys())
            raise InputError(f"the {split} file must have the same series as {name}; {odd!r} is in only one of them")
        for key in first.series:
            gap = (
                held_out.starts[key] - ends[key] if held_out.layout.calendar == first.layout.calendar is not None else 0
            )
            if gap < 0 and first.layout.calendar and first.layout.calendar.unit != "number":
                raise InputError(f"the {split} file starts before the part before it ends; a forecast is of later rows")
            gap = min(max(gap, 0), len(held_out.series[key]))
            parts[split].append(np.pad(held_out.series[key], ((gap, 0), (0, 0)), constant_values=np.nan))
            ends[key] = held_out.starts[key] + len(held_out.series[key])
    return Series(name, first.columns, first.targets, first.layout, first.starts, parts, tuple(notes))


def _series_of_array(codec: SeriesCodec, rows: Any) -> Numbers:
    """An array has no names, so its columns are in the training file's order."""
    if codec.layout.categories:
        raise InputError(
            f"this model also reads {', '.join(codec.layout.categories)}, so give it a DataFrame or a file"
        )
    try:
        values = np.asarray(rows, float)
    except (TypeError, ValueError):
        raise InputError("the series must be rows of numbers, a DataFrame, or the Path of a file") from None
    values = checks.shaped(
        "the series", values[:, None] if values.ndim == 1 else values, rows=None, columns=len(codec.columns)
    )
    if np.isinf(values).any():
        raise InputError("the series has a value that is infinite")
    return Numbers(codec.columns, [], SeriesLayout(), {"": values}, {"": 0})


@lru_cache(maxsize=4)
def _task_for_any_window(data: Series, horizon: int) -> Forecasting:
    return Forecasting(data, 1, horizon)


class ForecastingJob(Job):
    kind = "forecasting"
    content_type = Numbers
    codec_type = SeriesCodec
    reads_numbers = splits_in_order = has_horizon = has_length = True

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        """Its examples are rows."""
        numbers = reading.content
        values = numbers.values
        known = [column[~np.isnan(column)].tolist() for column in values.T]
        more = {
            "targets": numbers.targets,
            "series": len(numbers.series),
            "missing": values.size - sum(map(len, known)),
            "first_and_last": {name: column[:1] + column[-1:] for name, column in zip(numbers.columns, known)},
        }
        return Facts(len(values), values.size, more=more)

    def read_held_out(self, reading: Reading, path: Path, hints: Hints) -> Numbers:
        table = open_table(path, hints)
        assert table
        return series_like(tidied(table), hints, reading.content.columns, reading.content.layout)

    def split(self, files: Splitting) -> Series:
        return _joined_series(files.name, files.given, files.reading.notes)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Series)

    def task(self, data: Series, length: int, horizon: int) -> Task:
        return _task_for_any_window(data, horizon).with_window(length)

    def review(self, model: Any, task: Forecasting, answers: Answers) -> dict[str, Any]:
        return errors_and_lines(task, answers) | {"coverage": coverage(model, task, answers)}

    def inputs_in_table(self, task: TaskInterface, table: Table, hints: Hints) -> ReadInputs:
        numbers = series_like(tidied(table), hints, task.codec.columns, task.codec.layout)
        return numbers, ("decimal", "id_column", "time_column")

    def inputs_in_python(self, task: TaskInterface, given: Any) -> Numbers:
        return given if isinstance(given, Numbers) else _series_of_array(task.codec, given)

    def predict(self, model: Any, task: TaskInterface, inputs: Numbers) -> list[Answer]:
        return forecast(model, task.codec, inputs)

    def stream(self, model: Any, task: TaskInterface, turns: Turns, *, name: str, reads_whole: bool) -> Forecasts:
        return Forecasts(model, task, turns, None)

    def stream_of_series(self, model: Any, task: TaskInterface, turns: Turns, series: str) -> Forecasts:
        return Forecasts(model, task, turns, series)

    def random_inputs(self, task: TaskInterface, steps: int, batch: int, series: str | None = None) -> Array:
        codec = task.codec
        rng = np.random.default_rng(0)
        middles = np.mean(codec.ranges, axis=1) if codec.ranges else 0
        scales = codec.series_scales.get(series, codec.scales)
        changes = rng.uniform(0, 0.3, (steps, batch, len(codec.columns))) * scales
        marks = rng.integers(0, 2, (steps, batch, sum(map(len, codec.layout.categories.values()))))
        return np.concatenate([middles + changes.cumsum(axis=0), marks], axis=2, dtype=np.float32)

    def answers_to(self, model: Any, task: TaskInterface, x: Array, series: str | None = None) -> Array:
        codec = task.codec
        lasts = np.arange(len(x))
        forecasts = []
        for rows in x.swapaxes(0, 1):
            history = codec.history({series or "": rows.astype(float)})
            answers = model.predict(Batch(codec.windows(history, lasts), NO_TARGETS))
            forecasts.append(codec.with_intervals(history, lasts, answers, [series or ""])[0].reshape(len(x), -1))
        return np.stack(forecasts, axis=1)

    def input_to_show(self, task: TaskInterface, path: Path, row: int | None) -> tuple[Path, None]:
        refuse_row(row, path)
        return path, None

    def shown(self, task: TaskInterface, given: Any) -> ShownInput:
        """The first series, with its last values held back to be forecast."""
        require_numbers(given)
        codec = task.codec
        numbers = self.new_inputs(task, given)
        name, rows = next(iter(numbers.series.items()))
        history = codec.history({name: rows})
        last = len(rows) - 1 - codec.ahead[-1]
        target = codec.targets[0]
        if last < 0 or np.isnan(history.filled[last, target]):
            raise InputError(f"the series needs more than {codec.ahead[-1]} rows, since its last are held back")
        window = np.maximum(np.arange(last + 1 - codec.length, last + 1), 0)
        tokens = [f"{value:.4g}" for value in history.filled[window, target]]
        if times := numbers.layout.times(name, numbers.starts[name] + window):
            tokens = [f"{time}: {value}" for time, value in zip(times, tokens)]
        right = "missing" if np.isnan(rows[-1, target]) else numbers_text(rows[-1, target])
        return ShownInput(
            tokens,
            codec.windows(history, np.array([last])),
            right,
            history.filled[last, target],
            scale=history.scales[0, target],
        )

    def in_words(self, task: TaskInterface, answer: Array, shown: ShownInput) -> str:
        return numbers_text(shown.last_value + shown.scale * answer.ravel()[-len(task.codec.targets)])
