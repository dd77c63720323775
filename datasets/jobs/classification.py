"""Classification: one label for each text.

input   a gripping , funny film        input   wheat exports rose in may
answer                  positive       answer                     grain
"""

import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from seqlab.datasets.jobs.sentences import Ragged, SentenceTask
from seqlab.datasets.metrics import ACCURACY, MACRO_F1, Answers, Array, Metric
from seqlab.datasets.task import Batch, Split, frequencies
from seqlab.datasets.text.bags import bag_of_words, inverse_document_frequency
from seqlab.datasets.text.labelled import Labelled
from seqlab.datasets.text.vocabulary import TOKENISERS, UNKNOWN, Vocabulary
from seqlab.errors import InputError

MOST_WORDS, MOST_CLASSES = 30_000, 10_000


@dataclass(frozen=True)
class Target:
    """In regression, the number that takes the labels' place, as it was in the training data."""

    mean: float
    scale: float

    def in_data_units(self, answers: Array) -> Array:
        return self.mean + self.scale * answers.astype(float).ravel()


@dataclass(frozen=True)
class ClassCodec:
    tokens: list[str]
    labels: list[str]
    tokeniser: str
    bag: str | None  # "counts" or "tfidf", for a model that reads no order
    idf: list[float] | None = None
    target: Target | None = None
    kind: Literal["classification"] = "classification"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)

    def encode(self, texts: Iterable[str]) -> Ragged:
        return Ragged.of(self.vocabulary.encode(TOKENISERS[self.tokeniser](text) or [UNKNOWN]) for text in texts)

    def bags(self, texts: Ragged) -> Any:
        return bag_of_words(texts, len(self.tokens), None if self.idf is None else np.array(self.idf))

    def batch(self, texts: Ragged, chosen: Array, targets: Array) -> Batch:
        places, real = texts.places(chosen)
        if self.bag:
            lengths = texts.lengths[chosen]
            return Batch(
                self.bags(Ragged(texts.values[places.T[real.T]], np.cumsum(lengths) - lengths, lengths)), targets
            )
        return Batch(texts.values[places], targets, texts.lengths[chosen])


class LabelledTask(SentenceTask):
    """One label for each example, whatever that is made of."""

    readout, noun = "last", "text"
    metric = ACCURACY
    baseline_name = "majority class"
    other_metrics: tuple[Metric, ...] = (MACRO_F1,)

    def number_labels(self, name: str, given: Mapping[Split, Sequence[str]]) -> list[str]:
        """Set all that follows from the labels, and return them in the order of their numbers."""
        labels = sorted({label for split_labels in given.values() for label in split_labels})
        if not 2 <= len(labels) <= MOST_CLASSES:
            raise InputError(f"{name} has {len(labels):,} different labels; expected 2 to {MOST_CLASSES:,}")
        numbers = {label: n for n, label in enumerate(labels)}
        self.labels = {
            split: np.array([numbers[label] for label in split_labels]) for split, split_labels in given.items()
        }
        self.summary = f"give each {self.noun} one of {len(labels)} labels"
        self.loss, self.outputs = ("sigmoid", 1) if len(labels) == 2 else ("softmax", len(labels))
        self.prior = frequencies(np.bincount(self.labels["train"], minlength=len(labels)))
        self.baseline = self.trivial_score("test")
        self.resolution = 1 / len(self.labels["test"])
        return labels

    def block_scores(self, answers: Answers) -> list[float]:
        right = answers.given.ravel() == answers.right
        return [float(right[block].mean()) for block in self.test_blocks()]

    def trivial_score(self, split: Split) -> float:
        return float(np.mean(self.labels[split] == np.bincount(self.labels["train"]).argmax()))


class Classification(LabelledTask):
    kind = "classification"
    codec: ClassCodec
    bags: dict[Split, Any] | None = None

    def __init__(self, data: Labelled) -> None:
        labels = self.number_labels(data.name, {split: [e.label for e in part] for split, part in data.parts.items()})
        words = itertools.chain.from_iterable(TOKENISERS[data.tokeniser](e.text) for e in data.parts["train"])
        # Words seen once stand in for those never seen.
        self.codec = ClassCodec(Vocabulary.count(words, 2, MOST_WORDS).tokens, labels, data.tokeniser, None)
        self.vocabulary = len(self.codec.tokens)
        self.texts = {split: self.codec.encode(e.text for e in examples) for split, examples in data.parts.items()}
        self.describe(data, "texts")
        self.examples = data.parts
        self._as_bags: dict[str, Classification] = {}

    def as_bags(self, weighting: str) -> "Classification":
        """The same examples in the same batches, each as one sparse row of "counts" or "tfidf"."""
        if weighting not in self._as_bags:
            task = self._as_bags[weighting] = copy.copy(self)
            task.codec = replace(self.codec, bag=weighting)
            if weighting == "tfidf":
                idf = inverse_document_frequency(self.texts["train"], len(self.codec.tokens))
                task.codec = replace(task.codec, idf=idf.tolist())
            task.bags = {split: task.codec.bags(texts) for split, texts in self.texts.items()}
        return self._as_bags[weighting]

    def batch(self, split: Split, chosen: Array) -> Batch:
        texts = self.texts[split]
        labels = self.labels[split][chosen]
        if self.bags:
            return Batch(self.bags[split][chosen], labels, words=int(texts.lengths[chosen].sum()))
        return self.codec.batch(texts, chosen, labels)

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(1 if self.bags else steps, size) for steps, size in super().batch_shapes(batch_size)]
