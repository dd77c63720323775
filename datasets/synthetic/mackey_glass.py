"""Forecast the chaotic series of Mackey and Glass (1977), with delay 17, in its discrete form:

    x(t + 1) = x(t) + 0.2 x(t − 17) / (1 + x(t − 17)¹⁰) − 0.1 x(t)

The input is a window of the series, and the answer its value `length` steps after the window ends.
"""

from functools import cached_property

import numpy as np

from seqlab.datasets.metrics import MSE
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.task import Batch, Split

DELAY, WINDOW, SETTLING = 17, 50, 200  # steps; the last are thrown away, while the series finds its attractor
BLOCK = DELAY + 1  # steps whose delayed values are all known already
DECAY = np.tril(0.9 ** np.subtract.outer(np.arange(BLOCK), np.arange(BLOCK)))


class MackeyGlass(SyntheticTask):
    name = "mackey-glass"
    summary = "forecast a chaotic series, as many steps ahead as the lag"
    features = 1
    outputs = 1
    loss = "squared"
    readout = "last"
    metric = MSE
    threshold = 0.001
    baseline_name = "the better of the last value and the mean"
    stretches = False

    @property
    def steps(self) -> int:
        return WINDOW

    @cached_property
    def baseline(self) -> float:  # type: ignore[override]
        return self.trivial_score("test")

    def trivial_score(self, split: Split) -> float:
        lasts, targets = map(np.concatenate, zip(*((b.inputs[-1, :, 0], b.targets) for b in self.read(split))))
        return float(min(np.mean((targets - lasts) ** 2), targets.var()))

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        blocks = [rng.uniform(0.4, 1.3, (BLOCK, batch_size))]
        for _ in range((SETTLING + WINDOW + self.length) // BLOCK):
            past = blocks[-1]
            blocks.append(DECAY @ (0.2 * past / (1 + past**10)) + 0.9 * DECAY[:, :1] * past[-1])
        series = np.concatenate(blocks)[SETTLING:]
        return Batch(series[:WINDOW, :, None], series[WINDOW - 1 + self.length])
