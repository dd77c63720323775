"""How a forecaster did on the test data: its intervals' coverage, its worst errors, and lines to draw."""

from typing import Any

import numpy as np

from seqlab.datasets import Forecasting
from seqlab.datasets.metrics import Answers
from seqlab.reports.results import MOST_MISTAKES, Forecast, Mistake
from seqlab.reports.text import figures

PANELS, ROWS_DRAWN = 4, 240


def coverage(model: Any, task: Forecasting, answers: Answers) -> list[float]:
    """At each step ahead, the share of the test values that its interval held."""
    codec = task.calibrated(lambda batch: model.evaluate(batch)[1])
    lasts = task.lasts["test"]
    if not codec.margins:
        return []
    _, low, high = codec.with_intervals(task.history, lasts, answers.given, list(task.series.starts))
    actual = codec.forecasts(task.history, lasts, answers.right)
    slack = 1e-9 * task.history.scales_at(lasts)[:, None, codec.targets]  # a value on the floor is inside
    held = np.ma.array((low - slack <= actual) & (actual <= high + slack), mask=np.isnan(actual))
    return held.mean(axis=(0, 2)).compressed().tolist()


def errors_and_lines(task: Forecasting, answers: Answers) -> dict[str, Any]:
    codec = task.codec
    history = task.history
    lasts = task.lasts["test"]
    series = task.series
    predicted, actual = (codec.forecasts(history, lasts, values) for values in (answers.given, answers.right))
    ids = dict(zip(np.unique(history.firsts).tolist(), series.starts))

    def name(row: int, target: int) -> str:
        return ", ".join(filter(None, (ids[history.firsts[row]], series.targets[target])))

    def times(rows: np.ndarray) -> list[str]:
        first = history.firsts[rows[0]]
        dated = series.layout.times(ids[first], series.starts[ids[first]] + rows - first)
        return dated or [f"row {row - first + 1:,}" for row in rows]

    mistakes: dict[tuple[int, int], Mistake] = {}  # one for each value, however many forecasts missed it
    for flat in np.argsort(-np.nan_to_num(np.abs(answers.given - answers.right), nan=-1), axis=None)[
        : MOST_MISTAKES * task.horizon
    ]:
        n, ahead, target = place = tuple(map(int, np.unravel_index(flat, actual.shape)))
        if not np.isnan(error := predicted[place] - actual[place]) and len(mistakes) < MOST_MISTAKES:
            row = lasts[n] + ahead + 1
            example = f"{name(row, target)}, {times(np.array([row]))[0]}" + (
                f", {ahead + 1} ahead" if task.horizon > 1 else ""
            )
            mistakes.setdefault(
                (row, target), Mistake(example, figures(actual[place], 5), figures(predicted[place], 5), float(error))
            )

    forecasts = []
    panels = [
        (first, target) for first in np.unique(history.firsts[lasts])[:PANELS] for target in range(len(codec.targets))
    ]
    for first, target in panels[:PANELS]:
        of_series = np.flatnonzero(history.firsts[lasts] == first)
        stop = task.stops[lasts[of_series[-1]] + 1]
        rows = np.arange(max(lasts[of_series[0]] + 1, stop - max(ROWS_DRAWN, task.horizon)), stop)
        line = np.full(len(rows) + task.horizon, np.nan)
        for n in of_series[(lasts[of_series] + 1 >= rows[0]) & ((lasts[of_series] + 1 - rows[0]) % task.horizon == 0)]:
            line[lasts[n] + 1 - rows[0] :][: task.horizon] = predicted[n, :, target]
        lines = (history.values[rows, codec.targets[target]], line[: len(rows)])
        true, drawn = ([None if np.isnan(value) else value for value in values.tolist()] for values in lines)
        forecasts.append(Forecast(name(first, target), times(rows), true, drawn))
    return {"mistakes": list(mistakes.values()), "forecasts": forecasts, "horizon": task.horizon}
