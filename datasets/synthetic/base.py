"""The base of tasks whose examples are drawn at random, at any lag."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from seqlab.datasets.metrics import ACCURACY, MSE, Array
from seqlab.datasets.task import Batch, Split, Task
from seqlab.errors import InputError

# Seeds begin with this, so no training seed can replay a held-out set. Weights, dropout and lengths have 3 to 5.
STREAMS = {"train": 0, "valid": 1, "test": 7}
HELD_OUT = {"valid": 512, "test": 1024}  # sequences
SHORT_STEPS = 100  # up to which held-out batches are larger, so that Python takes less of their time
POOLED_TOKENS, MOST_POOLED = 40_000, 128  # in one draw; and batches
KEPT_TOKENS = 2_000_000  # up to which a held-out set is drawn only once


def pooled(sample: Callable[[int], Batch], batch_size: int, steps: int, most: int = MOST_POOLED) -> list[Batch]:
    """Several batches from one draw, since NumPy takes nearly as long for a small one.

    Either `due` is given, or each sequence has one answer.
    """
    count = max(1, min(most, POOLED_TOKENS // (steps * batch_size)))
    inputs, targets, _, due, *_ = sample(count * batch_size)

    def by_batch(array: Array) -> Array:
        """(time, count × batch, ...) → (count, time, batch, ...)."""
        return np.ascontiguousarray(array.reshape(len(array), count, batch_size, *array.shape[2:]).swapaxes(0, 1))

    if due is None:
        return list(map(Batch, by_batch(inputs), targets.reshape(count, batch_size)))
    answers = np.zeros(due.shape, targets.dtype)
    answers[due] = targets
    return [Batch(x, y[wanted], due=wanted) for x, y, wanted in zip(*map(by_batch, (inputs, answers, due)))]


class SyntheticTask(Task):
    """A subclass sets `vocabulary` or `features`, `outputs`, `loss`, `baseline`, `threshold` and `sample`."""

    kind = "memory"
    shortest = 1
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
        """A length that the task can have with these arguments, for loading it before its defaults are known."""
        return max(50, cls.shortest)

    @abstractmethod
    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch: ...

    @property
    def steps(self) -> int:
        return self.length

    @property
    def held_out_batch(self) -> int:
        return 64 if self.steps <= SHORT_STEPS else 32

    @staticmethod
    def answered_at_the_end(inputs: Array, answers: Array) -> Batch:
        """With `answers` (steps, batch) due at the last steps."""
        due = np.zeros(inputs.shape[:2], bool)
        due[-len(answers) :] = True
        return Batch(inputs, answers.ravel(), due=due)

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS["train"], seed])
        while True:
            if type(self).__module__.startswith("seqlab."):
                yield from pooled(partial(self.sample, rng), batch_size, self.steps)
            else:  # a user's `sample` may draw something for its whole batch, such as a length
                yield self.sample(rng, batch_size)

    def read(self, split: Split) -> Iterator[Batch]:
        is_small = self.steps * HELD_OUT["valid"] <= KEPT_TOKENS
        return iter(self._validation) if split == "valid" and is_small else self._held_out(split)

    @cached_property
    def _validation(self) -> list[Batch]:
        return list(self._held_out("valid"))

    def _held_out(self, split: Split) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS[split], 0])
        return (self.sample(rng, self.held_out_batch) for _ in range(HELD_OUT[split] // self.held_out_batch))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.steps, batch_size), (self.steps, self.held_out_batch)]
