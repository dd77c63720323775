"""The temporal order task (Hochreiter and Schmidhuber, 1997): in which order did X and Y come, among a, b, c and d?

input   b X d a c Y a a d b        input   c Y b b d Y c a d a
answer                    XY       answer                    YY
"""

import numpy as np

from seqlab.datasets.metrics import ACCURACY
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch

DISTRACTORS = 4  # X and Y are the two ids after them


class Order(SyntheticTask):
    name = "order"
    summary = "name the order of two signals hidden among distractors"
    spans: tuple[tuple[int, int], ...] = ((10, 20), (50, 60))  # where each signal falls, in per cent of the length
    shortest = 2
    vocabulary = DISTRACTORS + 2
    outputs = 4
    loss = "softmax"
    readout = "last"
    metric = ACCURACY
    threshold = 0.99
    baseline = 1 / 4
    baseline_name = "guess"

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        inputs = rng.integers(0, DISTRACTORS, (self.length, batch_size))
        order = np.zeros(batch_size, np.intp)
        for span in self.spans:
            start, stop = (self.length * per_cent // 100 for per_cent in span)
            signal = rng.integers(0, 2, batch_size)
            inputs[rng.integers(start, max(stop, start + 1), batch_size), np.arange(batch_size)] = DISTRACTORS + signal
            order = 2 * order + signal
        return Batch(inputs, order)


class Order3(Order):
    name = "order3"
    summary = "name the order of three signals hidden among distractors"
    spans = ((10, 20), (33, 43), (66, 76))
    shortest = 5
    outputs = 8
    baseline = 1 / 8
