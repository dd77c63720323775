"""The adding problem (Hochreiter and Schmidhuber, 1997), in the form of Arjovsky, Shah and Bengio (2016).

value   0.3  0.9  0.1  0.4  0.2  0.7        value   0.5  0.8  0.6  0.1  0.3  0.9
marker   0    1    0    0    1    0         marker   1    0    0    1    0    0
answer                           1.1        answer                           0.6
"""

import numpy as np

from seqlab.datasets.metrics import MSE, Array
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch


class Adding(SyntheticTask):
    name = "adding"
    summary = "add the two marked numbers, one in each half of the sequence"
    shortest = 2
    features = 2
    outputs = 1
    loss = "squared"
    readout = "last"
    metric = MSE
    threshold = 0.01
    baseline = 1 / 6
    baseline_name = "always answer 1"
    combine: np.ufunc = np.add

    @staticmethod
    def in_words(step: Array) -> str:
        return f"{step[0]:.2f} marked" if step[1] else f"{step[0]:.2f}"

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        half = self.length // 2
        sequences = np.arange(batch_size)
        inputs = np.zeros((self.length, batch_size, 2), np.float32)
        inputs[..., 0] = values = rng.random((self.length, batch_size), np.float32)
        first = rng.integers(0, half, batch_size)
        second = rng.integers(half, self.length, batch_size)
        inputs[first, sequences, 1] = inputs[second, sequences, 1] = 1
        return Batch(inputs, self.combine(values[first, sequences], values[second, sequences]))
