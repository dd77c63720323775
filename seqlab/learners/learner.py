"""All that the training loop knows of a model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Scalar
from seqlab.datasets import Batch, Task
from seqlab.datasets.metrics import Answers
from seqlab.datasets.task import Split

type Alignment = tuple[list[str], list[str], list[list[float]]]  # source, words written, attention


class Learner(ABC):
    task: Task
    model: Any  # a network or a baseline
    steps = tokens = 0  # so far
    peak_bytes = 0  # known after `warm_up` and a step
    state_size: int | None = None  # as `Body.state_size`
    flops_per_token: int | None = None  # in training
    on_host = True  # if not, reading a loss waits for a GPU

    @property
    @abstractmethod
    def size(self) -> int:
        """How many parameters it has."""

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    def warm_up(self) -> None:  # noqa: B027
        """Compile what a step needs, so that no step is timed with it."""

    @abstractmethod
    def step(self) -> Scalar:
        """Learn from the next batch, and return a loss that is not finite if learning has diverged."""

    def advance(self, most: int) -> Sequence[Scalar]:
        """Take at least one step and at most so many, for no longer than a moment. Return each one's loss."""
        return [self.step()]

    @abstractmethod
    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        """Each answer's loss, and the answers."""

    @abstractmethod
    def weights(self) -> dict[str, Array]:
        """All that it has learnt. Later steps leave these arrays alone."""

    @abstractmethod
    def load(self, weights: Mapping[str, Array]) -> None: ...

    def snapshot(self) -> dict[str, Array]:
        """Everything that it needs to go on from here exactly as it would have."""
        return self.weights()

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        self.load(snapshot)

    def alignment(self) -> Alignment | None:
        """Where its attention lies on one test example, if it has any to show."""
        return None


def score(learner: Learner, task: Task, split: Split) -> tuple[dict[str, float], Answers]:
    """The task's metrics over the whole split, NaN if any loss is not finite; and the answers."""
    with np.errstate(all="ignore"):
        parts = [(*learner.evaluate(batch), batch.targets) for batch in task.read(split)]
        answers = Answers(*map(np.concatenate, zip(*parts)))
        scores = task.measure(split, answers)
    finite = np.isfinite(answers.losses).all() and np.isfinite(list(scores.values())).all()
    return scores if finite else dict.fromkeys(scores, math.nan), answers
