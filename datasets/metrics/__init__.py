"""Scores. Each is computed once over all of a split's answers, so it cannot depend on how they were batched."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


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
    scale: Literal["percent", "linear", "log"]  # how it is written and drawn; a percentage is stored as a fraction
    score: Callable[[Answers], float] | None = None  # None if the task must work it out itself

    def better(self, a: float, b: float) -> bool:
        return a > b if self.higher_is_better else a < b


def _mean_loss(answers: Answers) -> float:
    return float(answers.losses.mean())


def _accuracy(answers: Answers) -> float:
    return float(np.mean(answers.given.ravel() == answers.right.ravel()))


def _exact_match(answers: Answers) -> float:
    return float(np.mean(list(map(np.array_equal, answers.given, answers.right))))


def _bits(answers: Answers) -> float:
    return _mean_loss(answers) / math.log(2)


def _perplexity(answers: Answers) -> float:
    return float(np.exp(_mean_loss(answers)))


def macro_f1(answers: Answers) -> float:
    """The mean F1 of the classes that were either given or right."""
    given = answers.given.ravel()
    right = answers.right.ravel()
    mentions = np.bincount(np.concatenate([given, right]))
    hits = np.bincount(right[given == right], minlength=len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


ACCURACY = Metric("accuracy", "accuracy", higher_is_better=True, scale="percent", score=_accuracy)
MACRO_F1 = Metric("macro_f1", "macro F1", higher_is_better=True, scale="percent", score=macro_f1)
SPAN_F1 = Metric("f1", "span F1", higher_is_better=True, scale="percent")
EXACT_MATCH = Metric("exact", "exact match", higher_is_better=True, scale="percent", score=_exact_match)
ROUGE1 = Metric("rouge1", "ROUGE-1", higher_is_better=True, scale="percent")
ROUGE2 = Metric("rouge2", "ROUGE-2", higher_is_better=True, scale="percent")
ROUGE_L = Metric("rougeL", "ROUGE-L", higher_is_better=True, scale="percent")
UNSEEN_COPIED = Metric("unseen_copied", "unseen words written", higher_is_better=True, scale="percent")
MSE = Metric("mse", "mean squared error", higher_is_better=False, scale="log", score=_mean_loss)
RMSE = Metric("rmse", "RMSE", higher_is_better=False, scale="log")
MAE = Metric("mae", "MAE", higher_is_better=False, scale="log")
BITS_PER_CHARACTER = Metric("bpc", "bits per character", higher_is_better=False, scale="linear", score=_bits)
NATS_A_FRAME = Metric("nll", "nats a frame", higher_is_better=False, scale="linear", score=_mean_loss)
PERPLEXITY = Metric("perplexity", "perplexity", higher_is_better=False, scale="log", score=_perplexity)
