"""The copy task (Arjovsky, Shah and Bengio, 2016). With 3 symbols, at lag 4 and at lag 1:

input   5 1 7 - - - go - - -        input   2 2 0 go - - -
answer                 5 1 7        answer           2 2 0

Only the answers are scored: counting the blanks would give a model with no memory over 95%.
"""

from typing import Annotated

import numpy as np

from seqlab.datasets.metrics import ACCURACY, Array
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch
from seqlab.errors import InputError

ALPHABET = 8
BLANK = ALPHABET
GO = ALPHABET + 1


class Copy(SyntheticTask):
    name = "copy"
    summary = "repeat the opening symbols after a long blank"
    vocabulary = ALPHABET + 2
    outputs = ALPHABET
    loss = "softmax"
    readout = "steps"
    metric = ACCURACY
    threshold = 0.99
    baseline = 1 / ALPHABET
    baseline_name = "guess"
    families = ("memory", "copying")

    def __init__(self, length: int, symbols: Annotated[int, "how many symbols to copy"] = 10) -> None:
        super().__init__(length)
        if symbols < 1:
            raise InputError(f"symbols must be at least 1, not {symbols}")
        self.symbols = self.answered = symbols
        self.variant = "1 symbol" if symbols == 1 else f"{symbols} symbols"
        self.notes = (f"{symbols} symbols out of {ALPHABET} are to be copied.",)

    @property
    def steps(self) -> int:
        return self.length + 2 * self.symbols

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        inputs = np.full((self.steps, batch_size), BLANK)
        message = rng.integers(0, ALPHABET, (self.symbols, batch_size))
        inputs[self.places(rng, batch_size), np.arange(batch_size)] = message
        inputs[-self.symbols - 1] = GO
        return self.answered_at_the_end(inputs, message)

    def places(self, rng: np.random.Generator, batch_size: int) -> Array:
        return np.arange(self.symbols)[:, None]
