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
    vocabulary, outputs, loss, readout = len(LETTERS), 2, "softmax", "last"
    metric, threshold = ACCURACY, 0.99
    baseline, baseline_name = 1 / 2, "guess"

    @property
    def steps(self) -> int:
        return self.length + 2

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        inputs, answers = np.full((batch_size, self.steps), T), rng.integers(0, 2, batch_size)
        for string, answer in zip(inputs, answers):
            closing = [V, V, E] if rng.random() < 0.5 else [V, P, S, E]
            repeats = min(rng.geometric(0.5) - 1, self.length - 4 - len(closing))
            opening = [B, answer, B, *([P] if rng.random() < 0.5 else [T, *[S] * repeats, X, X])]
            string[: len(opening)], string[-len(closing) :] = opening, closing
            loops = string[len(opening) : -len(closing)]  # all T so far
            widths = np.where(rng.random(len(loops)) < 0.5, 1, 3)
            ends = np.cumsum(widths)
            ends = ends[(widths == 3) & (ends <= len(loops))]
            loops[ends - 3], loops[ends - 2], loops[ends - 1] = V, P, X
        return Batch(inputs.T, answers)
