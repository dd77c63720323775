"""The training loop: settings in, one record out."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from seqlab.arch.backends import Array, Scalar
from seqlab.datasets import Task
from seqlab.learners.learner import Learner, score
from seqlab.run.checks import Checks, score_if_unsolved
from seqlab.run.record import Record
from seqlab.run.resumption import Best, Progress, restore_progress, save_progress
from seqlab.settings.resolved import Settings

# Training stops once the validation error is this far inside the threshold. Stopping right at it would leave
# half of all runs just outside it on the test set.
MARGIN = 0.3

LATEST_LOSSES = 10  # steps over which the training loss is averaged
SAVE_SECONDS = 30  # the most work that an interruption can lose


class Control(NamedTuple):
    give_up_at: int | None = None  # a step to stop at early
    on_steps: Callable[[int, float | None], None] | None = None  # hears the steps so far, and the validation score
    resume_file: Path | None = None


UNWATCHED = Control()


class Outcome(NamedTuple):
    record: Record
    learner: Learner
    losses: dict[str, Array]  # of each validation and test token, from which language models are mixed


def run(settings: Settings, test: bool = True, control: Control = UNWATCHED) -> Outcome:
    """Train, keep the weights that were best on validation data, and score those once on test data."""
    settings.bytes_needed()
    learner = settings.learner()
    progress = Progress()
    task = learner.task
    losses = {"valid": _train(settings, learner, progress, control)}

    scores = dict[str, float]()
    blocks = list[float]()
    if test and progress.valid_score is not None:
        scores, answers = score(learner, task, "test")
        losses["test"] = answers.losses
        if settings.task.data and not math.isnan(scores[task.metric.name]):
            blocks = task.block_scores(answers)
        for length in settings.task.test_lengths:
            longer = score(learner, settings.but(length=length).load_task(), "test")[0][task.metric.name]
            scores |= {} if math.isnan(longer) else {f"at_{length}": longer}
    final = scores.pop(task.metric.name, progress.valid_score)
    if final is None or math.isnan(final):
        status = "diverged"
        final = None
        scores = {}
        progress.valid_score = None
        progress.solved_step = None
    elif task.threshold is None:
        status = "finished"
    else:
        status = "solved" if task.solved(final) and progress.solved_step is not None else "unsolved"
    record = _record(
        settings,
        task,
        progress,
        test,
        status=status,
        test_score=final if test else None,
        other_scores=scores,
        block_scores=blocks,
        params=learner.size,
        steps=learner.steps,
        tokens=learner.tokens,
        flops=learner.flops_per_token and learner.flops_per_token * learner.tokens,
        peak_bytes=learner.peak_bytes,
        state_size=learner.state_size,
        alignment=learner.alignment() if test and final is not None else None,
    )
    return Outcome(record, learner, losses if task.is_stream and record.test_score is not None else {})


def failure(settings: Settings, error: MemoryError, test: bool) -> Record:
    """The record of a run that found too little memory."""
    task = settings.load_task()
    architecture = settings.architecture
    size = architecture.empty_model(task, "numpy").size if architecture.is_network else 0
    return _record(settings, task, Progress(), test, status="failed", test_score=None, params=size, error=str(error))


def _record(settings: Settings, task: Task, progress: Progress, test: bool, **outcome: Any) -> Record:
    facts = {
        "settings": settings.used(),
        "library": settings.architecture.library,
        "task": task.name,
        "length": task.length,
        "checksum": task.checksum,
        "metric": task.metric.name,
        "baseline": task.baseline if test else task.baseline_on_validation,
    }
    return Record.model_validate(facts | vars(progress) | outcome)


def _train(settings: Settings, learner: Learner, progress: Progress, control: Control) -> Array:
    """Leave the learner with its best weights, and return their losses on validation data."""
    started = time.perf_counter()
    best = Best()
    checks = Checks(settings, learner.task)
    learner.warm_up()
    progress.compile_seconds = time.perf_counter() - started
    if control.resume_file:
        restore_progress(control.resume_file, learner, best, progress)

    branches = {share: settings.training.branch(share) for share in settings.training.branches}
    stops = [settings.training.steps, control.give_up_at or 0, *(parting for parting, _ in branches.values())]
    saved = time.monotonic()
    latest = deque[Scalar](progress.latest_losses, maxlen=LATEST_LOSSES)
    while not learner.finished:
        for share, (parting, shorter) in branches.items():
            if learner.steps == parting:
                progress.branch_scores[str(share)] = _branch_score(replace(settings, training=shorter), learner)
        started = time.perf_counter()
        next_stop = min(stop for stop in (*stops, checks.next_after(learner.steps)) if stop > learner.steps)
        latest.extend(learner.advance(next_stop - learner.steps))
        last = learner.finished or learner.steps == control.give_up_at
        checking = last or learner.steps % checks.every == 0
        # Reading a GPU's loss would stall it, and weights that have become NaN stay so until the next check.
        diverged = (checking or learner.on_host) and not math.isfinite(latest[-1])
        progress.train_seconds += time.perf_counter() - started
        if checking and not diverged:
            progress.train_loss = float(sum(latest)) / len(latest)
            diverged = not _validate(learner, best, progress, whole=last or checks.is_whole(learner.steps))
        if diverged:
            progress.valid_score = None
            return best.losses
        if control.on_steps:
            control.on_steps(learner.steps, progress.curve[-1][1] if progress.curve else None)
        if last or _is_done(learner.task, progress.valid_score):
            break
        if control.resume_file and time.monotonic() - saved > SAVE_SECONDS:
            progress.latest_losses = list(map(float, latest))
            save_progress(control.resume_file, learner, best, progress)
            saved = time.monotonic()
    learner.load(best.weights)
    return best.losses


def _branch_score(shorter: Settings, learner: Learner) -> float | None:
    """The validation score that a copy of the learner has at the end of a shorter schedule."""
    branch = shorter.learner()
    if learner.steps:
        branch.restore(learner.snapshot())
    while not branch.finished:
        branch.advance(shorter.training.steps - branch.steps)
    valid = score(branch, branch.task, "valid")[0][branch.task.metric.name]
    return None if math.isnan(valid) else valid


def _is_done(task: Task, score: float | None) -> bool:
    return score is not None and (task.solved(score, MARGIN) or score >= (task.good_enough or math.inf))


def _validate(learner: Learner, best: Best, progress: Progress, whole: bool) -> bool:
    """Score the model and keep it if it is the best so far. False if it has diverged."""
    task = learner.task
    if not whole and (estimate := score_if_unsolved(learner)) is not None:
        progress.curve.append((learner.steps, estimate))
        return True
    scores, (losses, _, _) = score(learner, task, "valid")
    if math.isnan(valid := scores[task.metric.name]):
        return False
    if learner.steps:
        progress.curve.append((learner.steps, valid))
    surer = valid == progress.valid_score and losses.sum() < best.losses.sum()  # which settles a tie
    if progress.valid_score is None or surer or task.metric.better(valid, progress.valid_score):
        progress.valid_score = valid
        best.weights = learner.weights()
        best.losses = losses
    if progress.solved_step is None and task.solved(valid):
        progress.solved_step = learner.steps
    return True
