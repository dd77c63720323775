"""Reversal: write the source backwards. Nothing can be left out, so it shows how much one vector can hold.

source  3 1 4 1 5        source  9 2 6
target  5 1 4 1 3        target  6 2 9
"""

from collections.abc import Iterator

import numpy as np

from seqlab.datasets.jobs.pairs import listed
from seqlab.datasets.metrics import EXACT_MATCH, Array
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch

DIGITS, FIRST_DIGIT = 10, 2  # the end token and the unknown token come first


class Reversal(SyntheticTask):
    name = "reversal"
    summary = "write a string of digits backwards"
    kind, loss, readout = "translation", "softmax", "steps"
    vocabulary = outputs = FIRST_DIGIT + DIGITS
    metric = EXACT_MATCH
    baseline_name = "guess"
    notes = ("Training sources have every length up to the one that is scored.",)

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.baseline = float(DIGITS) ** -length
        self.longest = length

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        digits = FIRST_DIGIT + rng.integers(0, DIGITS, (self.length, batch_size))
        return Batch(digits, listed(list(digits[::-1].T)))

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """One length for each batch, so that there is no padding."""
        rng = np.random.default_rng([5, seed])
        for batch in super().train_batches(batch_size, seed):
            digits = batch.inputs[: rng.integers(self.length) + 1]
            yield Batch(digits, listed(list(digits[::-1].T)))

    def largest_batch(self, batch_size: int) -> Batch:
        return self.sample(np.random.default_rng(0), batch_size)

    def showcase(self) -> Batch:
        batch = next(self.read("test"))
        return Batch(batch.inputs[:, :1], batch.targets[:1])

    def spell(self, source: Array, written: Array) -> tuple[list[str], list[str]]:
        names = ["", "?", *map(str, range(DIGITS))]
        return [names[n] for n in source], [names[n] for n in written]
