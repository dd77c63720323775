"""Associative recall (Ba et al., 2016): after the filler, give each key's value. With 2 pairs, at lag 3:

input   c 4 a 7 - - - a c        input   b 1 h 1 - - - b h
answer                7 4        answer                1 1
"""

from typing import Annotated

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch
from seqlab.errors import InputError

KEYS = VALUES = 8  # values are ids 0 to 7, keys follow, and the filler is last


class Recall(SyntheticTask):
    name = "recall"
    summary = "give the value that was paired with each key"
    vocabulary = VALUES + KEYS + 1
    outputs = VALUES
    loss = "softmax"
    readout = "steps"
    metric = ACCURACY
    threshold = 0.99
    baseline_name = "any stored value, whatever the key"
    families = ("memory", "copying")

    def __init__(self, length: int, symbols: Annotated[int, "how many pairs to recall"] = 4) -> None:
        super().__init__(length)
        if not 1 <= symbols <= KEYS:
            raise InputError(f"the recall task has {KEYS} keys, so symbols cannot be {symbols}")
        self.pairs = self.answered = symbols
        self.variant = "1 pair" if symbols == 1 else f"{symbols} pairs"
        # It is the right pair's, or else it may be the same by chance. With one pair, keys are not needed at all.
        self.baseline = 1 / symbols + (1 - 1 / symbols) / VALUES if symbols > 1 else 1 / VALUES
        if symbols == 1:
            self.baseline_name = "guess"
        self.notes = (f"There are {symbols} pairs, out of {KEYS} keys and {VALUES} values.",)

    @property
    def steps(self) -> int:
        return self.length + 3 * self.pairs

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        pairs = self.pairs
        inputs = np.full((self.steps, batch_size), VALUES + KEYS)
        inputs[: 2 * pairs : 2] = keys = VALUES + rng.random((KEYS, batch_size)).argsort(axis=0)[:pairs]
        inputs[1 : 2 * pairs : 2] = values = rng.integers(0, VALUES, (pairs, batch_size))
        asked = rng.random((pairs, batch_size)).argsort(axis=0)
        inputs[-pairs:] = np.take_along_axis(keys, asked, axis=0)
        return self.answered_at_the_end(inputs, np.take_along_axis(values, asked, axis=0))
