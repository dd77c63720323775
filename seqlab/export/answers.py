"""seqlab's own answers to inputs as an exported model takes them, against which that is checked."""

import numpy as np
from scipy.special import expit, softmax

from seqlab.arch.backends import Array
from seqlab.export.pytorch import Exported
from seqlab.jobs import predictor_of


def example_inputs(export: Exported, steps: int, batch: int, series: str | None = None) -> Array:
    task = export.checkpoint.task
    return predictor_of(task).random_inputs(task, steps, batch, series)


def seqlabs_answers(export: Exported, x: Array, series: str | None = None) -> Array:
    task = export.checkpoint.task
    return predictor_of(task).answers_to(export.model, task, x, series)


def disagreement(export: Exported, y: Array, expected: Array) -> float:
    """The largest difference, as a share of the largest answer."""
    task = export.checkpoint.task
    y = y[-len(expected) :].astype(float)
    if task.loss != "squared":
        y = expit(y) if task.loss == "sigmoid" and not getattr(task.codec, "labels", None) else softmax(y, axis=2)
    return float(np.abs(y - expected).max() / max(np.abs(expected).max(), 1e-30))
