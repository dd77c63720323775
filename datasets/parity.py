"""Parity: is the number of ones odd? One bit of memory is enough, but every input can flip it.

input   1 0 1 1 0        input   0 1 1 0 0
answer          1        answer          0
"""

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic import SyntheticTask
from seqlab.datasets.task import Batch


class Parity(SyntheticTask):
    name = "parity"
    summary = "say whether the number of ones is odd"
    vocabulary, outputs, loss, readout = 2, 2, "softmax", "last"
    metric, threshold = ACCURACY, 0.99
    baseline, baseline_name = 1 / 2, "guess"

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        bits = rng.integers(0, 2, (self.length, batch_size))
        return Batch(bits, bits.sum(axis=0) % 2)
