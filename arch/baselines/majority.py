"""Always answer the commonest class."""

from collections.abc import Iterable

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.baselines.counted import Counted, real_steps
from seqlab.arch.models.network import Examples


class Majority(Counted):
    def __init__(self, classes: int, at_every_step: bool) -> None:
        self.classes, self.at_every_step = classes, at_every_step

    def fit(self, batches: Iterable[Examples]) -> None:
        counts = np.bincount(np.concatenate([batch.targets for batch in batches]), minlength=self.classes)
        self.tables = {"shares": counts / counts.sum()}

    def probabilities(self, batch: Examples) -> Array:
        answers = real_steps(batch).sum() if self.at_every_step else batch.inputs.shape[1]
        return np.tile(self.tables["shares"], (answers, 1))
