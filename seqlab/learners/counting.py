"""A learner that is fitted by counting: its one step reads all the training data."""

from collections.abc import Mapping
from importlib import import_module

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.backends.peak import traced_peak
from seqlab.arch.baselines import Counted
from seqlab.arch.baselines.linear import Tuned
from seqlab.datasets import Batch, Task
from seqlab.learners.learner import Learner, score


class CountingLearner(Learner):
    def __init__(self, model: Counted, task: Task) -> None:
        self.model = model
        self.task = task
        self._fitted = False

    @property
    def size(self) -> int:
        return self.model.size

    @property
    def finished(self) -> bool:
        return self._fitted

    def step(self) -> float:
        self.peak_bytes = traced_peak(lambda: self.model, lambda _: self._fit())
        self._fitted = True
        return 0.0

    def _fit(self) -> None:
        """If it can be fitted in several ways, validation data choose."""
        if not isinstance(self.model, Tuned):
            return self.model.fit(self.task.read("train"))
        metric = self.task.metric
        fits = []
        for _ in self.model.fits(self.task.read("train")):
            scores, answers = score(self, self.task, "valid")
            error = -scores[metric.name] if metric.higher_is_better else scores[metric.name]
            fits.append((np.nan_to_num(error, nan=np.inf), answers.losses.sum(), self.weights()))
        self.model.load(min(fits, key=lambda fit: fit[:2])[2])

    def warm_up(self) -> None:
        if isinstance(self.model, Tuned):
            import_module("sklearn.ensemble")  # whose time and memory are not the model's

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        return self.model.evaluate(batch)

    def weights(self) -> dict[str, Array]:
        return self.model.weights()

    def load(self, weights: Mapping[str, Array]) -> None:
        self.model.load(weights)
        self._fitted = True
