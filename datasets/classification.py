"""Classification: one label for each text.

input   a gripping , funny film        input   wheat exports rose in may
answer                  positive       answer                     grain
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from seqlab.datasets.bags import bag_of_words, inverse_document_frequency
from seqlab.datasets.labelled import Labelled
from seqlab.datasets.metrics import ACCURACY, Answers, Array, macro_f1
from seqlab.datasets.sentences import Ragged, SentenceTask
from seqlab.datasets.task import Batch, Split, frequencies
from seqlab.datasets.vocabulary import TOKENISERS, UNKNOWN, Vocabulary

MOST_WORDS, MOST_CLASSES = 30_000, 10_000


@dataclass(frozen=True)
class ClassCodec:
    tokens: list[str]
    labels: list[str]
    tokeniser: str
    bag: str | None  # "counts" or "tfidf", for a model that reads no order
    idf: list[float] | None = None
    kind: Literal["classification"] = "classification"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)

    def encode(self, texts: Iterable[str]) -> Ragged:
        return Ragged.of(self.vocabulary.encode(TOKENISERS[self.tokeniser](text) or [UNKNOWN]) for text in texts)

    def bags(self, texts: Ragged) -> Any:
        return bag_of_words(texts, len(self.tokens), None if self.idf is None else np.array(self.idf))

    def batch(self, texts: Sequence[str]) -> Batch:
        encoded, no_targets = self.encode(texts), np.empty(0)
        if self.bag:
            return Batch(self.bags(encoded), no_targets)
        return Batch(encoded.values[encoded.places(np.arange(len(texts)))[0]], no_targets, encoded.lengths)


class Classification(SentenceTask):
    kind, readout = "classification", "last"
    metric, baseline_name = ACCURACY, "majority class"
    codec: ClassCodec

    def __init__(self, data: Labelled, bag: str | None = None) -> None:
        labels = sorted({example.label for examples in data.parts.values() for example in examples})
        if not 2 <= len(labels) <= MOST_CLASSES:
            raise ValueError(f"{data.name} has {len(labels):,} different labels; expected 2 to {MOST_CLASSES:,}")
        words = itertools.chain.from_iterable(TOKENISERS[data.tokeniser](e.text) for e in data.parts["train"])
        # Words seen once stand in for those never seen.
        self.codec = ClassCodec(Vocabulary.count(words, 2, MOST_WORDS).tokens, labels, data.tokeniser, bag)
        self.vocabulary = len(self.codec.tokens)
        self.texts = {split: self.codec.encode(e.text for e in examples) for split, examples in data.parts.items()}
        numbers = {label: n for n, label in enumerate(labels)}
        self.labels = {split: np.array([numbers[e.label] for e in part]) for split, part in data.parts.items()}
        if bag == "tfidf":
            idf = inverse_document_frequency(self.texts["train"], self.vocabulary).tolist()
            self.codec = ClassCodec(self.codec.tokens, labels, data.tokeniser, bag, idf)
        self.bags = {split: self.codec.bags(texts) for split, texts in self.texts.items()} if bag else None

        self.summary = f"give each text one of {len(labels)} labels"
        self.loss, self.outputs = ("sigmoid", 1) if len(labels) == 2 else ("softmax", len(labels))
        counts = np.bincount(self.labels["train"], minlength=len(labels))
        self.prior = frequencies(counts)
        self.baseline = float(np.mean(self.labels["test"] == counts.argmax()))
        self.describe(data, "texts")

    def batch(self, split: Split, chosen: Array) -> Batch:
        texts, labels = self.texts[split], self.labels[split][chosen]
        if self.bags:
            return Batch(self.bags[split][chosen], labels, words=int(texts.lengths[chosen].sum()))
        return Batch(texts.values[texts.places(chosen)[0]], labels, texts.lengths[chosen])

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(1 if self.bags else steps, size) for steps, size in super().batch_shapes(batch_size)]

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        return super().measure(split, answers) | {"macro_f1": macro_f1(answers)}
