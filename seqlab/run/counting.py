"""A learner that is fitted by counting: its one step reads all the training data."""

from collections.abc import Mapping

from seqlab.arch.backends import Array
from seqlab.arch.backends.peak import traced_peak
from seqlab.arch.baselines import Counted
from seqlab.datasets import Batch, Task
from seqlab.run.learner import Learner


class CountingLearner(Learner):
    def __init__(self, model: Counted, task: Task) -> None:
        self.model, self.task, self._fitted = model, task, False

    @property
    def size(self) -> int:
        return self.model.size

    @property
    def finished(self) -> bool:
        return self._fitted

    def step(self) -> float:
        self.peak_bytes = traced_peak(lambda: self.model, lambda model: model.fit(self.task.read("train")))
        self._fitted = True
        return 0.0

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        return self.model.evaluate(batch)

    def weights(self) -> dict[str, Array]:
        return self.model.weights()

    def load(self, weights: Mapping[str, Array]) -> None:
        self.model.load(weights)
        self._fitted = True
