"""seqlab's own answers to inputs as an exported model takes them, against which that is checked."""

import numpy as np
from scipy.special import expit, softmax

from seqlab.arch.backends import Array
from seqlab.datasets import Batch
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.export.pytorch import Exported

NO_TARGETS = np.empty(0)


def example_inputs(export: Exported, steps: int, batch: int, series: str | None = None) -> Array:
    """Random, and about as large as the training data were."""
    task = export.checkpoint.task
    rng = np.random.default_rng(0)
    codec = task.codec
    if task.vocabulary:
        return rng.integers(0, task.vocabulary, (steps, batch))
    if task.kind == "forecasting":
        middles = np.mean(codec.ranges, axis=1) if codec.ranges else 0
        changes = rng.uniform(0, 0.3, (steps, batch, len(codec.columns))) * codec.series_scales.get(
            series, codec.scales
        )
        marks = rng.integers(0, 2, (steps, batch, sum(map(len, codec.layout.categories.values()))))
        return np.concatenate([middles + changes.cumsum(axis=0), marks], axis=2, dtype=np.float32)
    x = rng.standard_normal((steps, batch, task.features))
    return (x * codec.scales + codec.means if codec else x).astype(np.float32)


def seqlabs_answers(export: Exported, x: Array, series: str | None = None) -> Array:
    """Probabilities or numbers, as (time, batch, outputs); of only the last step if that alone has an answer."""
    task = export.checkpoint.task
    model = export.model
    steps, size = x.shape[:2]
    codec = task.codec
    if task.kind == "forecasting":
        histories = [codec.history({series or "": x[:, n].astype(float)}) for n in range(size)]
        lasts = np.arange(steps)
        forecasts = []
        for history in histories:
            answers = model.predict(Batch(codec.windows(history, lasts), NO_TARGETS))
            forecasts.append(codec.with_intervals(history, lasts, answers, [series or ""])[0].reshape(steps, -1))
        return np.stack(forecasts, axis=1)
    batch = Batch(x, NO_TARGETS)
    if codec and task.reads in ("sequences", "classification"):
        batch = codec.batch(Ragged.of(x.swapaxes(0, 1)), np.arange(size), NO_TARGETS)
    answers = model.predict(batch) if task.loss == "squared" else model.probabilities(batch)
    if task.loss == "sigmoid" and not getattr(codec, "labels", None):
        answers = answers[:, -task.outputs :]
    if target := getattr(codec, "target", None):
        answers = target.in_data_units(answers)[:, None]
    return answers.reshape(-1, size, answers.shape[1])


def disagreement(export: Exported, y: Array, expected: Array) -> float:
    """The largest difference, as a share of the largest answer."""
    task = export.checkpoint.task
    y = y[-len(expected) :].astype(float)
    if task.loss != "squared":
        y = expit(y) if task.loss == "sigmoid" and not getattr(task.codec, "labels", None) else softmax(y, axis=2)
    return float(np.abs(y - expected).max() / max(np.abs(expected).max(), 1e-30))
