"""The embedded Reber grammar (Cleeremans et al., 1989): B, then T or P, a Reber string, the same T or P again, E.

input   B T B P T V P X T V V E        input   B P B T S X X T T V V E
answer                        T        answer                        P

The lag is the inner string's length. Any long Reber string has the form B (P | T S* X X) (T | V P X)* (V V | V P S) E.
"""

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch

LETTERS = "TPBSXVE"
T, P, B, S, X, V, E = range(len(LETTERS))


class Reber(SyntheticTask):
    name = "reber"
    summary = "after an embedded Reber string, repeat the symbol that came before it"
    shortest = 8
    vocabulary = len(LETTERS)
    outputs = 2
    loss = "softmax"
    readout = "last"
    metric = ACCURACY
    threshold = 0.99
    baseline = 1 / 2
    baseline_name = "guess"

    @property
    def steps(self) -> int:
        return self.length + 2

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        answers = rng.integers(0, 2, batch_size)
        places = np.arange(self.steps)[:, None]
        closing = np.where(rng.random(batch_size) < 0.5, 3, 4)  # V V E, or V P S E
        repeats = np.minimum(rng.geometric(0.5, batch_size) - 1, self.length - 4 - closing)
        takes_P = rng.random(batch_size) < 0.5
        start = np.where(takes_P, 4, 6 + repeats)  # of the loops
        stop = self.steps - closing

        inputs = np.where(places >= start, T, np.where(places >= start - 2, X, S))
        inputs[0] = B
        inputs[1] = answers
        inputs[2] = B
        inputs[3] = np.where(takes_P, P, T)
        widths = np.where(rng.random((self.steps, batch_size)) < 0.5, 1, 3)
        ends = start + np.cumsum(widths, axis=0)
        loop, string = np.nonzero((widths == 3) & (ends <= stop))
        for back, letter in zip((3, 2, 1), (V, P, X)):
            inputs[ends[loop, string] - back, string] = letter
        inputs[stop, np.arange(batch_size)] = V
        inputs[-3:-1] = np.where(closing == 3, [[V], [V]], [[P], [S]])
        inputs[-1] = E
        return Batch(inputs, answers)
