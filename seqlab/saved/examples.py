"""The input that `explain` follows: the user's, or one that a generated task draws."""

from pathlib import Path
from typing import Any

import numpy as np

from seqlab.datasets import SYNTHETIC
from seqlab.errors import InputError
from seqlab.jobs import job_of
from seqlab.jobs.base import ShownInput, numbers_text
from seqlab.saved.checkpoint import Checkpoint
from seqlab.settings.task_loading import find_task, load_task


def example_in(checkpoint: Checkpoint, path: Path, row: int | None) -> tuple[Any, str | None]:
    """A whole text or series; or one example of a labelled file, with its right answer."""
    if checkpoint.task.codec is None:
        raise InputError(f"this model learnt {checkpoint.header.settings.task}, which reads no file; leave --data out")
    return job_of(checkpoint.task).input_to_show(checkpoint.task, path, row)


def _generated(checkpoint: Checkpoint, given: Any) -> ShownInput:
    if isinstance(given, str):
        raise InputError("this model reads no text; leave the text out")
    header = checkpoint.header
    settings = checkpoint.header.settings.model_dump()
    generator = load_task(find_task(settings)) if settings.get("task") in SYNTHETIC and not header.own_task else None
    right = ""
    if given is not None:
        inputs = np.asarray(given)[:, None]
    elif generator is None:
        raise InputError("pass one sequence of your task's inputs to seqlab.explain")
    else:
        batch = next(generator.read("test"))
        steps = len(batch.inputs) if batch.due is None else 1 + np.flatnonzero(batch.due[:, 0])[-1]
        answer = 0 if batch.due is None else int(batch.due[: steps - 1].sum())
        inputs = batch.inputs[:steps, :1]
        right = numbers_text(batch.targets[answer])
    words = getattr(generator, "in_words", numbers_text)
    return ShownInput([words(step) for step in inputs[:, 0]], inputs, right)


def example_of(checkpoint: Checkpoint, given: Any) -> ShownInput:
    task = checkpoint.task
    return _generated(checkpoint, given) if task.codec is None else job_of(task).shown(task, given)
