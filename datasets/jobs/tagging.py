"""Tagging: one label for each word.

input   fly  to  new     york          input   the   cat   sat
answer  O    O   B-city  I-city        answer  DET   NOUN  VERB
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from seqlab.datasets.jobs.sentences import Ragged, SentenceTask
from seqlab.datasets.metrics import ACCURACY, SPAN_F1, Answers, Array
from seqlab.datasets.metrics.spans import marks_spans, span_f1
from seqlab.datasets.task import Batch, Split, frequencies
from seqlab.datasets.text.labelled import Labelled
from seqlab.datasets.text.vocabulary import Vocabulary
from seqlab.errors import InputError

MOST_WORDS, MOST_TAGS = 30_000, 2_000
DIGIT = re.compile(r"\d")


def _normalised(words: Iterable[str]) -> Iterable[str]:
    """A number's shape says more about its tag than its value does."""
    return (word if word.isalpha() else DIGIT.sub("0", word) for word in words)


@dataclass(frozen=True)
class TagCodec:
    tokens: list[str]
    labels: list[str]
    kind: Literal["tagging"] = "tagging"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)

    def encode(self, sentences: Iterable[Sequence[str]]) -> Ragged:
        return Ragged.of(self.vocabulary.encode(_normalised(words)) for words in sentences)


class Tagging(SentenceTask):
    kind, loss, readout = "tagging", "softmax", "steps"
    baseline_name = "each word's commonest tag"
    codec: TagCodec

    def __init__(self, data: Labelled) -> None:
        # A tag that only held-out data has keeps its place, so that missing it counts as a mistake.
        labels = sorted({tag for examples in data.parts.values() for example in examples for tag in example.label})
        if not 2 <= len(labels) <= MOST_TAGS:
            raise InputError(f"{data.name} has {len(labels):,} different tags; expected 2 to {MOST_TAGS:,}")
        words = _normalised(itertools.chain.from_iterable(example.text for example in data.parts["train"]))
        self.codec = TagCodec(Vocabulary.count(words, 2, MOST_WORDS).tokens, labels)
        self.vocabulary, self.outputs = len(self.codec.tokens), len(labels)
        self.texts = {split: self.codec.encode(e.text for e in examples) for split, examples in data.parts.items()}
        numbers = {label: n for n, label in enumerate(labels)}
        self.tags = {s: np.array([numbers[tag] for e in part for tag in e.label]) for s, part in data.parts.items()}

        self.summary = f"give each word one of {len(labels)} tags"
        self.metric = SPAN_F1 if marks_spans(labels) else ACCURACY
        self.other_metrics = (ACCURACY,) if self.metric is SPAN_F1 else ()
        counts = np.zeros((self.vocabulary, self.outputs), np.int32)
        np.add.at(counts, (self.texts["train"].values, self.tags["train"]), 1)
        self.prior = frequencies(counts.sum(axis=0))
        self._commonest_tags = counts.argmax(axis=1)
        self.baseline = self.trivial_score("test")
        self.describe(data, "sentences")

    def trivial_score(self, split: Split) -> float:
        return self._scores(split, self._commonest_tags[self.texts[split].values])[self.metric.name]

    def batch(self, split: Split, chosen: Array) -> Batch:
        texts = self.texts[split]
        places, real = texts.places(chosen)
        return Batch(texts.values[places], self.tags[split][places[real]], texts.lengths[chosen])

    def target_owners(self, lengths: Array) -> Array:
        return np.nonzero(np.arange(lengths.max())[:, None] < lengths)[1]

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        return self._scores(split, self._in_order(split, answers))

    def block_scores(self, answers: Answers) -> list[float]:
        given = self._in_order("test", answers)
        texts = self.texts["test"]
        words = [places.T[real.T] for places, real in map(texts.places, self.test_blocks())]
        return [
            self._scores_of(given[block_words], self.tags["test"][block_words], texts.lengths[block])[self.metric.name]
            for block_words, block in zip(words, self.test_blocks())
        ]

    def _in_order(self, split: Split, answers: Answers) -> Array:
        in_batches = (self.texts[split].places(chosen) for chosen in self.reading_order(split))
        given = np.empty_like(self.tags[split])
        given[np.concatenate([places[real] for places, real in in_batches])] = answers.given
        return given

    def _scores(self, split: Split, given: Array) -> dict[str, float]:
        return self._scores_of(given, self.tags[split], self.texts[split].lengths)

    def _scores_of(self, given: Array, right: Array, lengths: Array) -> dict[str, float]:
        scores = {"accuracy": float(np.mean(given == right))}
        if self.metric is not ACCURACY:
            names = np.array(self.codec.labels, object)
            sentences = (np.split(names[tags], np.cumsum(lengths)[:-1]) for tags in (given, right))
            scores["f1"] = span_f1((a.tolist(), b.tolist()) for a, b in zip(*sentences))
        return scores
