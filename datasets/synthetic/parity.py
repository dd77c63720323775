"""Parity: is the number of ones odd? One bit of memory is enough, but every input can flip it.

input   1 0 1 1 0        input   0 1 1 0 0
answer          1        answer          0
"""

from collections.abc import Iterator

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch


class Parity(SyntheticTask):
    name = "parity"
    summary = "say whether the number of ones is odd"
    vocabulary = 2
    outputs = 2
    loss = "softmax"
    readout = "last"
    metric = ACCURACY
    threshold = 0.99
    baseline = 1 / 2
    baseline_name = "guess"
    notes = ("Training sequences have every length up to the lag; held-out ones have the full length.",)

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        bits = rng.integers(0, 2, (self.length, batch_size))
        return Batch(bits, bits.sum(axis=0) % 2)

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """Cut to every length up to the lag. At one length alone, no part of the input says anything of the answer."""
        rng = np.random.default_rng([5, seed])
        for batch in super().train_batches(batch_size, seed):
            lengths = np.minimum((self.length + 1) ** rng.random(batch_size), self.length).astype(np.intp)
            yield Batch(batch.inputs, batch.inputs.cumsum(axis=0)[lengths - 1, np.arange(batch_size)] % 2, lengths)
