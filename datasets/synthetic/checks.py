"""Checks on a task that a user wrote."""

import hashlib
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch
from seqlab.errors import InputError

NEEDED = ("outputs", "loss", "baseline", "threshold")
TRIAL_LENGTH = 50


def checked_task(make: type[SyntheticTask], arguments: Mapping[str, Any]) -> SyntheticTask:
    """A task of this class, which has shown that it can draw a batch."""
    try:
        task = make(max(make.shortest, TRIAL_LENGTH), **arguments)
        first, again = (next(task.train_batches(5, 0)) for _ in range(2))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise InputError(f"{make.__name__} cannot draw a batch ({where}): {type(error).__name__}: {error}") from None
    if missing := [key for key in NEEDED if getattr(task, key, None) is None]:
        raise InputError(f"{make.__name__} must set {', '.join(missing)}")
    if task.loss not in ("softmax", "sigmoid", "squared") or bool(task.vocabulary) == bool(task.features):
        raise InputError(f"{make.__name__} needs a loss of softmax, sigmoid or squared, and vocabulary or features")
    if task.readout not in ("last", "steps", "pooled"):
        raise InputError(f'{make.__name__}.readout must be "last", "steps" or "pooled", not {task.readout!r}')
    expected = (task.steps, 5) if task.vocabulary else (task.steps, 5, task.features)
    if not isinstance(first, Batch) or np.shape(first.inputs)[1:] != expected[1:]:
        axes = "time, batch, features" if task.features else "time, batch"
        raise InputError(f"{make.__name__}.sample must return Batch(inputs, targets), with inputs ({axes})")
    if not (np.array_equal(first.inputs, again.inputs) and np.array_equal(first.targets, again.targets)):
        raise InputError(f"{make.__name__}.sample must draw all its random numbers from `rng`, so that runs repeat")
    _check_answers(task, first)
    return task


def _check_answers(task: SyntheticTask, batch: Batch) -> None:
    name = type(task).__name__
    steps, size = np.shape(batch.inputs)[:2]
    if task.readout != "steps":
        if batch.due is not None:
            raise InputError(f'{name} marks the steps at which answers are due, so it must set readout = "steps"')
        due = size
        order = "one for each sequence"
    else:
        wanted = np.arange(steps)[:, None] < (np.full(size, steps) if batch.lengths is None else batch.lengths)
        if batch.due is not None and np.shape(batch.due) != wanted.shape:
            raise InputError(f"{name}'s due has shape {np.shape(batch.due)}; expected (time, batch), {wanted.shape}")
        due = int(wanted.sum() if batch.due is None else (wanted & batch.due.astype(bool)).sum())
        order = "one for each step with an answer: answers.ravel(), or answers[due], of a (time, batch) array"
    if len(batch.targets) != due or (task.loss == "softmax" and np.ndim(batch.targets) != 1):
        raise InputError(f"{name}'s targets have shape {np.shape(batch.targets)}; expected {due} of them, {order}")


def task_checksum(task: SyntheticTask, code: str) -> str:
    """A checksum of what the task draws, and of `code`, the fingerprint of its class."""
    facts = (
        code,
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
