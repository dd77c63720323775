"""One model in training: a step, and a score."""

import math

import numpy as np

from seqlab.arch import Model, get_backend
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Task
from seqlab.datasets.metrics import Answers
from seqlab.datasets.task import Split
from seqlab.models import build_model
from seqlab.settings import Settings


class Trainer:
    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        self.model = build_model(settings, task, get_backend(settings.backend))
        self.optimiser = OPTIMISERS[settings.optimiser](
            self.model.parameters, settings.momentum, settings.clip, settings.l1, settings.l2
        )
        self.batches = task.train_batches(settings.batch, settings.seed)
        self.dropout_rng = np.random.default_rng([4, settings.seed])
        self.steps = self.tokens = 0

    def step(self) -> float:
        """Learn from one batch and return its loss, which is NaN if the loss or the gradient was not finite."""
        batch = next(self.batches)
        with np.errstate(all="ignore"):  # divergence is a result, reported by the caller
            loss = self.model.learn(batch, self.dropout_rng)
            norm = self.optimiser.step(self.learning_rate())
        self.steps += 1
        self.tokens += math.prod(batch.inputs.shape[:2]) if batch.lengths is None else int(batch.lengths.sum())
        return loss if math.isfinite(loss + norm) else math.nan

    def learning_rate(self) -> float:
        settings = self.settings
        if settings.schedule == "constant":
            return settings.learning_rate
        return settings.learning_rate * (1 + math.cos(math.pi * self.steps / settings.steps)) / 2


def score(model: Model, task: Task, split: Split) -> float:
    """The task's metric over the whole split, or NaN if any loss is not finite."""
    with np.errstate(all="ignore"):
        parts = [(*model.evaluate(batch), batch.targets) for batch in task.held_out(split)]
        answers = Answers(*map(np.concatenate, zip(*parts)))
        result = task.metric.score(answers)
    return result if math.isfinite(result) and np.isfinite(answers.losses).all() else math.nan
