"""Associative recall (Ba et al., 2016): after the filler, give each key's value. With 2 pairs, at lag 3:

input   c 4 a 7 - - - a c        input   b 1 h 1 - - - b h
answer                7 4        answer                1 1
"""

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic import SyntheticTask
from seqlab.datasets.task import Batch

KEYS = VALUES = 8  # values are ids 0 to 7, keys follow, and the filler is last


class Recall(SyntheticTask):
    name = "recall"
    summary = "give the value that was paired with each key"
    vocabulary, outputs, loss, readout = VALUES + KEYS + 1, VALUES, "softmax", "steps"
    metric, threshold = ACCURACY, 0.99
    baseline, baseline_name = 1 / VALUES, "guess"
    profiles = ("memory", "copying")

    def __init__(self, length: int, symbols: int = 4) -> None:
        super().__init__(length)
        if symbols > KEYS:
            raise ValueError(f"the recall task has {KEYS} keys, so symbols cannot be {symbols}")
        self.pairs = self.answered = symbols
        self.notes = (f"There are {symbols} pairs, out of {KEYS} keys and {VALUES} values.",)

    @property
    def steps(self) -> int:
        return self.length + 3 * self.pairs

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        pairs, inputs = self.pairs, np.full((self.steps, batch_size), VALUES + KEYS)
        inputs[: 2 * pairs : 2] = keys = VALUES + rng.random((KEYS, batch_size)).argsort(axis=0)[:pairs]
        inputs[1 : 2 * pairs : 2] = values = rng.integers(0, VALUES, (pairs, batch_size))
        asked = rng.random((pairs, batch_size)).argsort(axis=0)
        inputs[-pairs:] = np.take_along_axis(keys, asked, axis=0)
        return self.answered_at_the_end(inputs, np.take_along_axis(values, asked, axis=0))
