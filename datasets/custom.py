"""Checks on a task that a user wrote."""

import hashlib
import traceback
from pathlib import Path

import numpy as np

from seqlab.datasets.synthetic import SyntheticTask
from seqlab.datasets.task import Batch

NEEDED = ("outputs", "loss", "baseline", "threshold")
TRIAL_LENGTH = 50


def checked_task(make: type[SyntheticTask]) -> SyntheticTask:
    """One of its kind, having drawn a batch from it."""
    try:
        task = make(max(make.shortest, TRIAL_LENGTH))
        first, again = (next(task.train_batches(5, 0)) for _ in range(2))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise ValueError(f"{make.__name__} cannot draw a batch ({where}): {type(error).__name__}: {error}") from None
    if missing := [key for key in NEEDED if getattr(task, key, None) is None]:
        raise ValueError(f"{make.__name__} must set {', '.join(missing)}")
    if task.loss not in ("softmax", "sigmoid", "squared") or bool(task.vocabulary) == bool(task.features):
        raise ValueError(f"{make.__name__} needs a loss of softmax, sigmoid or squared, and vocabulary or features")
    expected = (task.steps, 5) if task.vocabulary else (task.steps, 5, task.features)
    if not isinstance(first, Batch) or np.shape(first.inputs)[1:] != expected[1:]:
        axes = "time, batch, features" if task.features else "time, batch"
        raise ValueError(f"{make.__name__}.sample must return Batch(inputs, targets), with inputs ({axes})")
    if not (np.array_equal(first.inputs, again.inputs) and np.array_equal(first.targets, again.targets)):
        raise ValueError(f"{make.__name__}.sample must draw all its random numbers from `rng`, so that runs repeat")
    return task


def task_checksum(task: SyntheticTask) -> str:
    """Of what it does, whichever helpers do it."""
    facts = (
        task.vocabulary,
        task.features,
        task.outputs,
        task.loss,
        task.readout,
        task.metric.name,
        task.threshold,
        task.baseline,
    )
    digest = hashlib.sha256(repr(facts).encode())
    for batch in task.read("valid"):
        for part in (batch.inputs, batch.targets, batch.lengths, batch.due):
            digest.update(b"" if part is None else np.asarray(part).tobytes())
    return digest.hexdigest()
