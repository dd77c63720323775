"""What the counting models share with each other, and with the networks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import numpy as np

from seqlab.arch import padding
from seqlab.arch.backends import Array
from seqlab.arch.models.network import Examples


class Counted(ABC):
    tables: dict[str, Array]  # all that was learnt

    @abstractmethod
    def fit(self, batches: Iterable[Examples]) -> None: ...

    @abstractmethod
    def probabilities(self, batch: Examples) -> Array:
        """(answers, classes)."""

    def predict(self, batch: Examples) -> Array:
        return self.probabilities(batch).argmax(axis=1)

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        """No losses, and the answers."""
        return np.empty(0), self.predict(batch)

    @property
    def size(self) -> int:
        return sum(table.size for table in self.tables.values() if table.dtype.kind == "f")

    def weights(self) -> dict[str, Array]:
        return self.tables

    def load(self, weights: Mapping[str, Array]) -> None:
        self.tables = dict(weights)


def real_steps(batch: Examples) -> Array:
    """(time, batch): True where there is a token."""
    steps, size = batch.inputs.shape[:2]
    return padding.real_steps(np.full(size, steps) if batch.lengths is None else batch.lengths, steps)
