"""Scores. Each is computed once over all of a split's answers, so it cannot depend on how they were batched."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Answers(NamedTuple):
    """One entry for each place where an answer was due."""

    losses: Array  # −ln p(target), or the squared error
    given: Array
    right: Array


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    higher_is_better: bool
    score: Callable[[Answers], float] | None = None  # None if the task must work it out itself

    def better(self, a: float, b: float) -> bool:
        return a > b if self.higher_is_better else a < b


def _mean_loss(answers: Answers) -> float:
    return float(answers.losses.mean())


ACCURACY = Metric("accuracy", "accuracy", True, lambda a: float(np.mean(a.given.ravel() == a.right.ravel())))
EXACT_MATCH = Metric(
    "exact", "exact match", True, lambda a: float(np.mean(list(map(np.array_equal, a.given, a.right))))
)
MSE = Metric("mse", "mean squared error", False, _mean_loss)
BITS_PER_CHARACTER = Metric("bpc", "bits per character", False, lambda a: _mean_loss(a) / math.log(2))
PERPLEXITY = Metric("perplexity", "perplexity", False, lambda a: float(np.exp(_mean_loss(a))))


def macro_f1(answers: Answers) -> float:
    """The mean F1 of the classes that were either given or right."""
    given, right = answers.given.ravel(), answers.right.ravel()
    mentions = np.bincount(np.concatenate([given, right]))
    hits = np.bincount(right[given == right], minlength=len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))
