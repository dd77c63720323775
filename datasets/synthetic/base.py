"""The base of tasks whose examples are drawn at random, at any lag."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from seqlab.datasets.metrics import ACCURACY, MSE, Array
from seqlab.datasets.task import Batch, Split, Task
from seqlab.errors import InputError

STREAMS = {"train": 0, "valid": 1, "test": 2}  # seeds begin with this, so no training seed can replay a held-out set
HELD_OUT_BATCH, HELD_OUT_BATCHES = 32, {"valid": 16, "test": 32}
POOLED_TOKENS = 40_000


def pooled(sample: Callable[[int], Batch], batch_size: int, steps: int) -> list[Batch]:
    """Several batches from one draw, since NumPy takes nearly as long for a small one. `due` must be given."""
    count = max(1, min(32, POOLED_TOKENS // (steps * batch_size)))
    inputs, targets, _, due, *_ = sample(count * batch_size)
    assert due is not None
    answers = np.zeros(due.shape, targets.dtype)
    answers[due] = targets
    columns = [np.s_[:, n * batch_size : (n + 1) * batch_size] for n in range(count)]
    return [Batch(inputs[own], answers[own][due[own]], due=due[own]) for own in columns]


class SyntheticTask(Task):
    """A subclass sets `vocabulary` or `features`, `outputs`, `loss`, `baseline`, `threshold` and `sample`."""

    kind, shortest = "memory", 1
    readout: Literal["last", "steps", "pooled"] = "last"
    summary, baseline_name = "a task of your own", "no memory"

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()
        if "metric" not in vars(cls) and "loss" in vars(cls):
            cls.metric = MSE if cls.loss == "squared" else ACCURACY

    def __init__(self, length: int) -> None:
        if length < self.shortest:
            raise InputError(f"the {self.name} task needs a length of at least {self.shortest}, not {length}")
        self.length = length

    @classmethod
    def possible_length(cls, **arguments: Any) -> int:
        """One that it can have with these arguments, for loading it before its defaults are known."""
        return max(50, cls.shortest)

    @abstractmethod
    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch: ...

    @property
    def steps(self) -> int:
        return self.length

    @staticmethod
    def answered_at_the_end(inputs: Array, answers: Array) -> Batch:
        """With `answers` (steps, batch) due at the last steps."""
        due = np.zeros(inputs.shape[:2], bool)
        due[-len(answers) :] = True
        return Batch(inputs, answers.ravel(), due=due)

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS["train"], seed])
        while True:
            yield self.sample(rng, batch_size)

    def read(self, split: Split) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS[split], 0])
        return (self.sample(rng, HELD_OUT_BATCH) for _ in range(HELD_OUT_BATCHES[split]))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.steps, batch_size), (self.steps, HELD_OUT_BATCH)]
