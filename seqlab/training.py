"""The training loop: settings in, one record out."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch import Model, get_backend
from seqlab.arch.backend import Array
from seqlab.arch.classical import Counted
from seqlab.arch.peak import traced_peak
from seqlab.datasets import Task
from seqlab.footprint import training_peak
from seqlab.models import bytes_needed, counted_model, is_counted, outline_model
from seqlab.record import Record
from seqlab.settings import Settings
from seqlab.tasks import load_task
from seqlab.trainer import Trainer, score

# Training stops once the validation error is this far inside the threshold. Stopping right at it would leave
# half of all runs just outside it on the test set.
MARGIN = 0.3
CHECKS, CHECK_SOLVED_EVERY = 8, 50  # validation scores in a run; or steps between them, where it can end early

Listener = Callable[[float | None], None]


class Outcome(NamedTuple):
    record: Record
    model: Model | Counted
    losses: dict[str, Array]  # of each validation and test token, from which language models are mixed


@dataclass
class Progress:
    valid_score: float | None = None  # the best so far
    solved_step: int | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    steps: int = 0
    tokens: int = 0
    train_seconds: float = 0.0
    compile_seconds: float = 0.0
    peak_bytes: int = 0


def run(
    settings: Settings, test: bool = True, give_up_at: int | None = None, on_step: Listener | None = None
) -> Outcome:
    """Train, keep the weights that were best on validation data, and score those once on test data.

    `give_up_at` is a step to stop at early. `on_step` hears the latest validation score after every step.
    """
    task, progress, losses = load_task(settings), Progress(), {}
    bytes_needed(settings, task)
    model: Model | Counted
    if is_counted(settings):
        model, losses["valid"] = _count(settings, task, progress)
    else:
        model, losses["valid"] = _descend(settings, task, progress, give_up_at, on_step)

    scores: dict[str, float] = {}
    if test and progress.valid_score is not None:
        scores, losses["test"] = score(model, task, "test")
    final = scores.pop(task.metric.name, progress.valid_score)
    if final is None or math.isnan(final):
        status, final, scores, progress.valid_score, progress.solved_step = "diverged", None, {}, None, None
    else:
        status = "finished" if task.threshold is None else "solved" if task.solved(final) else "unsolved"
    record = _record(
        settings,
        task,
        progress,
        status=status,
        test_score=final if test else None,
        other_scores=scores,
        params=model.size,
    )
    return Outcome(record, model, losses if task.kind == "text" and record.test_score is not None else {})


def failure(settings: Settings, error: MemoryError) -> Record:
    """The record of a run that found too little memory."""
    task = load_task(settings)
    size = 0 if is_counted(settings) else outline_model(settings, task, get_backend("numpy")).size
    return _record(settings, task, Progress(), status="failed", test_score=None, params=size, error=str(error))


def _record(settings: Settings, task: Task, progress: Progress, **outcome: Any) -> Record:
    facts = {"task": task.name, "checksum": task.checksum, "metric": task.metric.name, "baseline": task.baseline}
    return Record.model_validate({"settings": settings} | facts | vars(progress) | outcome)


def _count(settings: Settings, task: Task, progress: Progress) -> tuple[Counted, Array]:
    model, started = counted_model(settings, task), time.perf_counter()
    progress.peak_bytes = traced_peak(lambda: model, lambda model: model.fit(task.read("train")))
    progress.train_seconds = time.perf_counter() - started
    scores, losses = score(model, task, "valid")
    progress.valid_score = scores[task.metric.name]
    return model, losses


def _descend(
    settings: Settings, task: Task, progress: Progress, give_up_at: int | None, on_step: Listener | None
) -> tuple[Model, Array]:
    started = time.perf_counter()
    progress.peak_bytes = training_peak(settings, task)  # which compiles all that a step needs
    progress.compile_seconds = time.perf_counter() - started

    trainer = Trainer(settings, task)
    weights = trainer.model.parameters.values
    best_weights, best_losses = weights.copy(), np.empty(0)
    every = settings.check_every or (CHECK_SOLVED_EVERY if task.threshold else math.ceil(settings.steps / CHECKS))
    for step in range(1, settings.steps + 1):
        started = time.perf_counter()
        loss, checking = trainer.step(), step % every == 0 or step == settings.steps
        # Reading a GPU's loss would stall it, and weights that have become NaN stay so until the next check.
        diverged = (checking or trainer.model.backend.on_host) and not math.isfinite(loss)
        progress.train_seconds += time.perf_counter() - started
        if checking and not diverged:
            scores, losses = score(trainer.model, task, "valid")
            if not (diverged := math.isnan(valid := scores[task.metric.name])):
                progress.curve.append((step, valid))
                if progress.valid_score is None or task.metric.better(valid, progress.valid_score):
                    progress.valid_score, best_weights[...], best_losses = valid, weights, losses
                if progress.solved_step is None and task.solved(valid):
                    progress.solved_step = step
        if on_step:
            on_step(progress.curve[-1][1] if progress.curve else None)
        if diverged:
            progress.valid_score = None
        if (
            diverged
            or step == give_up_at
            or (progress.valid_score is not None and task.solved(progress.valid_score, MARGIN))
        ):
            break
    weights[...] = best_weights
    progress.steps, progress.tokens = trainer.steps, trainer.tokens
    return trainer.model, best_losses
