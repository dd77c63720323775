"""A model of any job but text and translation, fed a step at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from seqlab.arch import Model
from seqlab.arch.backends import Array
from seqlab.arch.bodies.body import Layout
from seqlab.arch.turns import Turns
from seqlab.datasets import Batch
from seqlab.datasets.jobs.series import filled_from_the_past
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.errors import InputError


def _numbers(given: Any, count: int, may_be_missing: bool = False) -> Array:
    try:
        row = np.array(given, float).reshape(count)
    except (TypeError, ValueError):
        raise InputError(f"a step of this model is {count} numbers, not {given!r:.40}") from None
    if not (np.isfinite(row) | (may_be_missing & np.isnan(row))).all():
        raise InputError("a step's numbers must be finite")
    return row


class Steps:
    """`step` takes a word, a token's id or a step's numbers, and gives the answer so far: probabilities, or numbers."""

    def __init__(self, model: Model, task: TaskInterface, turns: Turns, in_data_units: Callable[..., Array]) -> None:
        self._in_data_units = in_data_units
        self._model = model
        self._task = task
        self._turns = turns
        self._read = 0
        self._state = model.backend.zeros(*model.body.state_shape(1))
        self._total = model.backend.zeros(1, model.body.output_size)

    def _input(self, given: Any) -> Array:
        task = self._task
        codec = self._task.codec
        if not task.vocabulary:
            row = _numbers(given, task.features)
            return (row - codec.means) / codec.scales if codec else row
        if isinstance(given, str) and codec:
            return np.array(codec.vocabulary.ids.get(given, codec.vocabulary.unknown))
        return _numbers(given, 1)[0].astype(np.intp)

    def step(self, given: Any) -> Array:
        model = self._model
        task = self._task
        x = self._input(given)
        with self._turns.lock:
            features = model.features(x[None, None], Layout(1, 1, read=self._read, learning=False), self._state, None)
            self._read += 1
            if model.readout == "pooled":
                self._total += features
                features = self._total / self._read
            (answer,) = (model.head.predict if task.loss == "squared" else model.head.probabilities)(features)
        return self._in_data_units(task, answer)


class Forecasts:
    """`step` takes a row: the columns, then a 0 or 1 for each category's values. It gives (steps ahead, targets)."""

    def __init__(self, model: Any, task: TaskInterface, turns: Turns, series: str | None) -> None:
        self._model = model
        self._codec = task.codec
        self._turns = turns
        self._series = series or ""
        if self._codec.series_scales and series not in self._codec.series_scales:
            raise InputError("this model has a scale for each of its series; name one, as in stream(series=ID)")
        marks = sum(map(len, self._codec.layout.categories.values()))
        self._rows = np.empty((0, len(self._codec.columns) + marks))

    def step(self, given: Any) -> Array:
        codec = self._codec
        rows = np.vstack([self._rows, _numbers(given, self._rows.shape[1], may_be_missing=True)])
        if len(rows) > codec.length + 1:  # one row before the window keeps each column's latest value
            rows = np.vstack([filled_from_the_past(rows[:2])[1:], rows[2:]])
        self._rows = rows
        history = codec.history({self._series: rows})
        last = np.array([len(rows) - 1])
        with self._turns.lock:
            answers = self._model.predict(Batch(codec.windows(history, last), NO_TARGETS))
        return codec.with_intervals(history, last, answers, [self._series])[0][0]
