"""Keep the model that validation chose in a comparison on a user's data, and see where it goes wrong."""

from collections import Counter
from typing import Any

import numpy as np

from seqlab.datasets import Classification, Forecasting, Tagging
from seqlab.datasets.jobs.classification import LabelledTask
from seqlab.datasets.metrics import Answers
from seqlab.errors import InputError
from seqlab.learners.learner import score
from seqlab.reports.results import Forecast, KeptModel, Mistake
from seqlab.reports.text import figures, shortened
from seqlab.run.loop import run
from seqlab.saved.checkpoint import checkpoint_bytes
from seqlab.settings.resolved import Settings
from seqlab.system.progress import tell

MISTAKES, LONGEST_EXAMPLE = 10, 200
PANELS, ROWS_DRAWN = 4, 240


def keep(settings: Settings, label: str, row: str) -> tuple[KeptModel, bytes | None]:
    """Runs keep no weights, so this one is trained again, which gives the same."""
    learner = run(settings, test=False).learner
    task = learner.task
    scores, answers = score(learner, learner.task, "test")
    review: dict[str, Any] = {}
    if isinstance(task, LabelledTask | Tagging) and task.loss != "squared":
        pairs = Counter(zip(answers.right.tolist(), answers.given.ravel().tolist()))
        review = {"classes": task.codec.labels, "confusions": [(*pair, count) for pair, count in sorted(pairs.items())]}
    if isinstance(task, LabelledTask):
        review["mistakes"] = _surest_mistakes(learner, task, answers)
    if isinstance(task, Forecasting):
        review = _forecast_review(task, answers) | {"coverage": _coverage(learner, task, answers)}
    kept = KeptModel(label, row, settings.seed, scores[task.metric.name], task.trivial_scores("test"), **review)
    try:
        return kept, checkpoint_bytes(settings, learner)
    except InputError as refusal:  # which is no reason to lose the report
        tell(f"{refusal}.")
        return kept, None


def _surest_mistakes(learner: Any, task: LabelledTask, answers: Answers) -> list[Mistake]:
    given = answers.given.ravel()
    numbers = np.concatenate(task.reading_order("test"))

    def example(number: int) -> str:
        if isinstance(task, Classification):
            return shortened(" ".join(task.examples["test"][number].text.split()), LONGEST_EXAMPLE)
        values, starts, lengths = task.texts["test"]
        first = values[starts[number] :][: min(6, lengths[number]), 0]
        return f"{lengths[number]:,} steps that begin {', '.join(f'{value:g}' for value in first)}"

    if target := task.codec.target:
        right, given = target.in_data_units(answers.right), target.in_data_units(given)
        return [
            Mistake(example(numbers[n]), figures(right[n], 5), figures(given[n], 5), float(given[n] - right[n]))
            for n in np.argsort(-np.abs(given - right), kind="stable")[:MISTAKES]
        ]
    sureness = np.concatenate([learner.model.probabilities(batch).max(axis=1) for batch in task.read("test")])
    wrong = np.flatnonzero(given != answers.right)
    labels = task.codec.labels
    return [
        Mistake(example(numbers[n]), labels[answers.right[n]], labels[given[n]], float(sureness[n]))
        for n in wrong[np.argsort(-sureness[wrong], kind="stable")[:MISTAKES]]
    ]


def _coverage(learner: Any, task: Forecasting, answers: Answers) -> list[float]:
    """At each step ahead, the share of the test values that its interval held."""
    codec = task.calibrated(lambda batch: learner.evaluate(batch)[1])
    lasts = task.lasts["test"]
    if not codec.margins:
        return []
    _, low, high = codec.with_intervals(task.history, lasts, answers.given, list(task.series.starts))
    actual = codec.forecasts(task.history, lasts, answers.right)
    slack = 1e-9 * task.history.scales_at(lasts)[:, None, codec.targets]  # a value on the floor is inside
    held = np.ma.array((low - slack <= actual) & (actual <= high + slack), mask=np.isnan(actual))
    return held.mean(axis=(0, 2)).compressed().tolist()


def _forecast_review(task: Forecasting, answers: Answers) -> dict[str, Any]:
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
        : MISTAKES * task.horizon
    ]:
        n, ahead, target = place = tuple(map(int, np.unravel_index(flat, actual.shape)))
        if not np.isnan(error := predicted[place] - actual[place]) and len(mistakes) < MISTAKES:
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
