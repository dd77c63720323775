"""The training loop: settings in, one record out."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch import EncoderDecoder, get_backend
from seqlab.arch.backend import Array
from seqlab.arch.classical import Counted
from seqlab.arch.network import Network
from seqlab.arch.peak import traced_peak
from seqlab.datasets import Task
from seqlab.footprint import training_peak
from seqlab.models import bytes_needed, counted_model, is_counted, outline_model
from seqlab.record import Record
from seqlab.resumption import Best, Progress, restore_progress, save_progress
from seqlab.settings import Settings
from seqlab.tasks import load_task
from seqlab.trainer import Trainer, score

# Training stops once the validation error is this far inside the threshold. Stopping right at it would leave
# half of all runs just outside it on the test set.
MARGIN = 0.3
CHECKS, CHECK_SOLVED_EVERY = 8, 50  # validation scores in a run; or steps between them, where it can end early

SAVE_SECONDS = 30  # the most work that an interruption can lose


class Control(NamedTuple):
    give_up_at: int | None = None  # a step to stop at early
    on_step: Callable[[float | None], None] | None = None  # hears the latest validation score
    resume_file: Path | None = None


UNWATCHED = Control()


class Outcome(NamedTuple):
    record: Record
    model: Network | Counted
    losses: dict[str, Array]  # of each validation and test token, from which language models are mixed


def run(settings: Settings, test: bool = True, control: Control = UNWATCHED) -> Outcome:
    """Train, keep the weights that were best on validation data, and score those once on test data."""
    task, progress, losses = load_task(settings), Progress(), {}
    bytes_needed(settings, task)
    model: Network | Counted
    if is_counted(settings):
        model, losses["valid"] = _count(settings, task, progress)
    else:
        model, losses["valid"] = _descend(settings, task, progress, control)

    scores: dict[str, float] = {}
    if test and progress.valid_score is not None:
        scores, losses["test"] = score(model, task, "test")
        for length in settings.test_lengths:
            longer = score(model, load_task(settings.but(length=length)), "test")[0][task.metric.name]
            scores |= {} if math.isnan(longer) else {f"at_{length}": longer}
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
        alignment=_alignment(model, task) if test and final is not None else None,
    )
    return Outcome(record, model, losses if task.kind == "text" and record.test_score is not None else {})


def _alignment(model: Network | Counted, task: Task) -> tuple[list[str], list[str], list[list[float]]] | None:
    if not isinstance(model, EncoderDecoder):
        return None
    (written,) = model.predict(batch := task.showcase())
    weights = model.alignment(batch, written)
    return (
        None
        if weights is None or not len(written)
        else (*task.spell(batch.inputs[:, 0], written), weights.astype(float).round(2).tolist())
    )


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


def check_interval(settings: Settings, task: Task) -> int:
    return settings.check_every or (CHECK_SOLVED_EVERY if task.threshold else math.ceil(settings.steps / CHECKS))


def _descend(settings: Settings, task: Task, progress: Progress, control: Control) -> tuple[Network, Array]:
    started = time.perf_counter()
    progress.peak_bytes = training_peak(settings, task)  # which compiles all that a step needs
    progress.compile_seconds = time.perf_counter() - started

    trainer, every, saved = Trainer(settings, task), check_interval(settings, task), time.monotonic()
    best = Best(trainer.model.parameters.values.copy(), np.empty(0))
    if control.resume_file:
        restore_progress(control.resume_file, trainer, best, progress)
    for step in range(trainer.steps + 1, settings.steps + 1):
        started = time.perf_counter()
        loss, checking = trainer.step(), step % every == 0 or step == settings.steps
        # Reading a GPU's loss would stall it, and weights that have become NaN stay so until the next check.
        diverged = (checking or trainer.model.backend.on_host) and not math.isfinite(loss)
        progress.train_seconds += time.perf_counter() - started
        progress.steps, progress.tokens = step, trainer.tokens
        if diverged or (checking and not _validate(trainer, best, progress)):
            progress.valid_score = None
            break
        if control.on_step:
            control.on_step(progress.curve[-1][1] if progress.curve else None)
        if step == control.give_up_at or (
            progress.valid_score is not None and task.solved(progress.valid_score, MARGIN)
        ):
            break
        if control.resume_file and time.monotonic() - saved > SAVE_SECONDS:
            save_progress(control.resume_file, trainer, best, progress)
            saved = time.monotonic()
    trainer.model.parameters.values[...] = best.weights
    return trainer.model, best.losses


def _validate(trainer: Trainer, best: Best, progress: Progress) -> bool:
    """Score the model and keep it if it is the best so far. False if it has diverged."""
    task = trainer.task
    scores, losses = score(trainer.model, task, "valid")
    if math.isnan(valid := scores[task.metric.name]):
        return False
    progress.curve.append((trainer.steps, valid))
    if progress.valid_score is None or task.metric.better(valid, progress.valid_score):
        progress.valid_score, best.weights[...], best.losses = valid, trainer.model.parameters.values, losses
    if progress.solved_step is None and task.solved(valid):
        progress.solved_step = trainer.steps
    return True
