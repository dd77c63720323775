"""One model in training: a step, and a score."""

import math

import numpy as np

from seqlab.arch import get_backend
from seqlab.arch.backend import Array, Scalar
from seqlab.arch.classical import Counted
from seqlab.arch.network import Network
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Batch, Task
from seqlab.datasets.metrics import Answers
from seqlab.datasets.task import Split
from seqlab.models import build_model
from seqlab.settings import Settings


class Trainer:
    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        self.model = build_model(settings, task, get_backend(settings.backend))
        self.optimiser = OPTIMISERS[settings.optimiser](
            self.model.parameters, settings.momentum, settings.clip, settings.l1, settings.l2, settings.decay
        )
        self.batches = task.train_batches(settings.batch, settings.seed)
        self.dropout_rng = np.random.default_rng([4, settings.seed])
        self.steps = self.tokens = 0

    def step(self, batch: Batch | None = None) -> Scalar:
        """Learn from the next batch and return its loss, which is not finite if the gradient was not."""
        batch = batch or next(self.batches)
        with np.errstate(all="ignore"):  # divergence is a result, reported by the caller
            loss = self.model.learn(batch, self.dropout_rng)
            norm = self.optimiser.step(self.learning_rate())
            loss = loss + 0.0 * norm
        self.steps += 1
        self.tokens += batch.tokens
        return loss

    def learning_rate(self) -> float:
        settings = self.settings
        if settings.schedule == "constant":
            return settings.learning_rate
        return settings.learning_rate * (1 + math.cos(math.pi * self.steps / settings.steps)) / 2


def score(model: Network | Counted, task: Task, split: Split) -> tuple[dict[str, float], Array]:
    """The task's metrics over the whole split, NaN if any loss is not finite; and each answer's loss."""
    with np.errstate(all="ignore"):
        parts = [(*model.evaluate(batch), batch.targets) for batch in task.read(split)]
        answers = Answers(*map(np.concatenate, zip(*parts)))
        scores = task.measure(split, answers)
    finite = np.isfinite(answers.losses).all() and np.isfinite(list(scores.values())).all()
    return scores if finite else dict.fromkeys(scores, math.nan), answers.losses
