"""The base of tasks whose examples are drawn at random, at any lag."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from seqlab.datasets.task import Batch, Split, Task

STREAMS = {"train": 0, "valid": 1, "test": 2}  # seeds begin with this, so no training seed can replay a held-out set
HELD_OUT_BATCH, HELD_OUT_BATCHES = 32, {"valid": 16, "test": 32}


class SyntheticTask(Task):
    kind = "memory"
    shortest = 1

    def __init__(self, length: int) -> None:
        if length < self.shortest:
            raise ValueError(f"the {self.name} task needs a length of at least {self.shortest}, not {length}")
        self.length = length

    @abstractmethod
    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch: ...

    @property
    def steps(self) -> int:
        return self.length

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS["train"], seed])
        while True:
            yield self.sample(rng, batch_size)

    def read(self, split: Split) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS[split], 0])
        return (self.sample(rng, HELD_OUT_BATCH) for _ in range(HELD_OUT_BATCHES[split]))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.steps, batch_size), (self.steps, HELD_OUT_BATCH)]
