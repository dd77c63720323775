"""The induction head's task (Olsson et al., 2022; Gu and Dao, 2023): what followed the cue, the other time?

input   c a * f b d a c e *
answer                    f
"""

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch

CUE = 15  # the ordinary tokens are the ids below it


class Induction(SyntheticTask):
    name = "induction"
    summary = "give the token that followed the cue, when the cue comes again"
    shortest = 3
    vocabulary = CUE + 1
    outputs = CUE
    loss = "softmax"
    readout = "last"
    metric = ACCURACY
    threshold = 0.99
    baseline = 1 / CUE
    baseline_name = "guess"

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        inputs = rng.integers(0, CUE, (self.length, batch_size))
        sequences = np.arange(batch_size)
        places = rng.integers(0, self.length - 2, batch_size)
        inputs[places, sequences] = CUE
        inputs[-1] = CUE
        return Batch(inputs, inputs[places + 1, sequences])
