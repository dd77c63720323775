"""The training loop: settings in, one record out."""

import math
import time
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from seqlab.footprint import compile_for, training_peak
from seqlab.models import bytes_needed
from seqlab.settings import Settings
from seqlab.tasks import load_task
from seqlab.trainer import Trainer, score

# Training stops once the validation error is this far inside the threshold. Stopping right at it would leave
# half of all runs just outside it on the test set.
MARGIN = 0.3
CHECKS, CHECK_SOLVED_EVERY = 8, 50  # validation scores in a run; or steps between them, where it can end early


class Record(BaseModel):
    """The outcome of a run. A score is None where the run diverged, and `test_score` is None in tuning."""

    model_config = ConfigDict(frozen=True)

    settings: Settings
    task: str
    checksum: str | None
    status: Literal["solved", "unsolved", "finished", "diverged"]
    metric: str
    baseline: float
    valid_score: float | None
    test_score: float | None
    params: int
    steps: int
    solved_step: int | None  # the first check at which the validation score met the threshold
    tokens: int
    train_seconds: float
    compile_seconds: float
    peak_bytes: int
    curve: list[tuple[int, float]]  # (step, validation score)

    def row(self) -> dict[str, Any]:
        """The outcome and the settings as one flat table row."""
        settings, outcome = self.settings.model_dump(), self.model_dump(exclude={"settings", "curve"})
        leading = {key: settings[key] for key in ("arch", "task", "length", "seed", "backend")}
        budgets = {"max_steps": settings["steps"], "params_budget": settings["params"]}
        return leading | outcome | budgets | {key: value for key, value in settings.items() if key not in outcome}

    def summary(self) -> list[str]:
        scores = {"test": self.test_score, "validation": self.valid_score, "trivial baseline": self.baseline}
        listed = ", ".join(f"{name} {score:.4g}" for name, score in scores.items() if score is not None)
        return [
            f"{self.settings.arch} on {self.task} at length {self.settings.length}: {self.status}",
            f"{self.metric}: {listed}",
            f"{self.params:,} parameters, {self.steps:,} steps in {self.train_seconds:.2f} s, "
            f"{self.peak_bytes / 1e6:.1f} MB at the peak",
        ]


def run(
    settings: Settings,
    test: bool = True,
    give_up_at: int | None = None,
    on_step: Callable[[float | None], None] | None = None,
) -> Record:
    """Train, keep the weights that were best on validation data, and score those once on test data.

    `give_up_at` is a step to stop at early. `on_step` hears the latest validation score after every step.
    """
    task = load_task(settings)
    bytes_needed(settings, task)
    started = time.perf_counter()
    compile_for(settings, task)
    compile_seconds = time.perf_counter() - started
    peak = training_peak(settings, task)

    trainer = Trainer(settings, task)
    weights = trainer.model.parameters.values
    best, best_weights, solved_step = math.nan, weights.copy(), None
    every = settings.check_every or (CHECK_SOLVED_EVERY if task.threshold else math.ceil(settings.steps / CHECKS))
    curve: list[tuple[int, float]] = []
    train_seconds, diverged = 0.0, False
    for step in range(1, settings.steps + 1):
        started = time.perf_counter()
        diverged = math.isnan(trainer.step())
        train_seconds += time.perf_counter() - started
        if not diverged and (step % every == 0 or step == settings.steps):
            valid = score(trainer.model, task, "valid")
            if not (diverged := math.isnan(valid)):
                curve.append((step, valid))
                if math.isnan(best) or task.metric.better(valid, best):
                    best, best_weights[...] = valid, weights
                if solved_step is None and task.solved(valid):
                    solved_step = step
        if on_step:
            on_step(curve[-1][1] if curve else None)
        if diverged or task.solved(best, MARGIN) or step == give_up_at:
            break

    weights[...] = best_weights
    final = score(trainer.model, task, "test") if test and not diverged else best
    diverged = diverged or math.isnan(final)
    return Record(
        settings=settings,
        task=task.name,
        checksum=task.checksum,
        status="diverged"
        if diverged
        else "finished"
        if task.threshold is None
        else "solved"
        if task.solved(final)
        else "unsolved",
        metric=task.metric.name,
        baseline=task.baseline,
        valid_score=None if diverged else best,
        test_score=final if test and not diverged else None,
        params=trainer.model.size,
        steps=trainer.steps,
        solved_step=None if diverged else solved_step,
        tokens=trainer.tokens,
        train_seconds=train_seconds,
        compile_seconds=compile_seconds,
        peak_bytes=peak,
        curve=curve,
    )
