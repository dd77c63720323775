"""Sequence to sequence: for each source, write its target.

source  jump twice        source  walk left and run
target  JUMP JUMP         target  LEFT WALK RUN

Both share one vocabulary. A word of the source that it lacks gets an id past its end, so that it can be pointed at.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from seqlab.datasets.jobs.sentences import Ragged, SentenceTask
from seqlab.datasets.metrics import EXACT_MATCH, ROUGE1, ROUGE2, ROUGE_L, UNSEEN_COPIED, Answers, Array
from seqlab.datasets.metrics.summaries import first_sentence, rouge
from seqlab.datasets.task import Batch, Split, frequencies
from seqlab.datasets.text.labelled import Labelled
from seqlab.datasets.text.vocabulary import END_OF_LINE, TOKENISERS, UNKNOWN

MOST_WORDS, FEWEST_USES = 10_000, 3  # rarer words are left out, so that training has some that must be pointed at
COPYING = "the source unchanged"


def listed(arrays: Sequence[Array]) -> Array:
    return np.fromiter(arrays, object, len(arrays))


@dataclass(frozen=True)
class PairCodec:
    tokens: list[str]  # the end token and the unknown token come first
    tokeniser: str
    kind: Literal["translation"] = "translation"

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: n for n, token in enumerate(self.tokens) if n}

    def split(self, text: str) -> list[str]:
        return TOKENISERS[self.tokeniser](text)

    def unknown_words(self, source: str) -> list[str]:
        return [word for word in dict.fromkeys(self.split(source)) if word not in self.ids]

    def encode(self, text: str, source: str) -> Array:
        """A word that neither the vocabulary nor `source` has gets an id that nothing can write."""
        extra = {word: n for n, word in enumerate(self.unknown_words(source), len(self.tokens))}
        unwritable = len(self.tokens) + len(extra)
        return np.array([self.ids.get(word) or extra.get(word, unwritable) for word in self.split(text)], np.int32)

    def words(self, ids: Array, source: str) -> list[str]:
        unknown_words = self.unknown_words(source)
        return [self.tokens[n] if n < len(self.tokens) else unknown_words[n - len(self.tokens)] for n in ids]

    def decode(self, ids: Array, source: str) -> str:
        return ("" if self.tokeniser == "characters" else " ").join(self.words(ids, source))

    def sources(self, texts: Sequence[str]) -> Ragged:
        return Ragged.of(ids if len(ids := self.encode(text, text)) else np.ones(1, np.int32) for text in texts)


class Pairs(SentenceTask):
    """An example's label is its right targets."""

    kind, loss, readout = "translation", "softmax", "steps"
    other_metrics = (ROUGE2, ROUGE_L, UNSEEN_COPIED)
    codec: PairCodec

    def __init__(self, data: Labelled) -> None:
        self.examples = data.parts
        tokenise = TOKENISERS[data.tokeniser]
        uses = Counter(
            itertools.chain.from_iterable({*tokenise(e.text), *tokenise(e.label[0])} for e in data.parts["train"])
        )
        common = sorted((word for word in uses if uses[word] >= FEWEST_USES), key=lambda word: (-uses[word], word))
        kept = [word for word in common if word not in (END_OF_LINE, UNKNOWN)][:MOST_WORDS]
        codec = self.codec = PairCodec([END_OF_LINE, UNKNOWN, *kept], data.tokeniser)
        self.texts = {split: codec.sources([e.text for e in part]) for split, part in data.parts.items()}
        self.targets = {s: listed([codec.encode(e.label[0], e.text) for e in part]) for s, part in data.parts.items()}
        self.vocabulary = self.outputs = len(codec.tokens)
        counts = np.bincount(np.concatenate(list(self.targets["train"])), minlength=self.outputs)
        counts[0] += len(self.targets["train"])  # the ends
        counts[1] += counts[self.outputs :].sum()  # words that it lacks
        self.prior = frequencies(counts[: self.outputs])
        self.longest = max(map(len, self.targets["train"]))
        self.trained_on = set(uses)

        if data.summaries:
            self.summary = "summarise each text"
            self.metric = ROUGE1
            self.baseline_name = "first sentence"
        else:
            self.summary = "write each source's target"
            self.metric = EXACT_MATCH
            self.baseline_name = "commonest target"
            self.resolution = 1 / len(data.parts["test"])
            if self._share_right("train", copying=True) > self._share_right("train", copying=False):
                self.baseline_name = COPYING
        self.baseline = self.trivial_score("test")
        self.describe(data, "pairs")

    def trivial_score(self, split: Split) -> float:
        examples = self.examples[split]
        if self.metric is ROUGE1:
            return rouge([first_sentence(e.text) for e in examples], [e.label for e in examples])[ROUGE1.name]
        return self._share_right(split, copying=self.baseline_name == COPYING)

    def _share_right(self, split: Split, copying: bool) -> float:
        ((commonest, _),) = Counter(e.label[0] for e in self.examples["train"]).most_common(1)
        return float(np.mean([(e.text if copying else commonest) in e.label for e in self.examples[split]]))

    def batch(self, split: Split, chosen: Array) -> Batch:
        texts = self.texts[split]
        return Batch(texts.values[texts.places(chosen)[0]], self.targets[split][chosen], texts.lengths[chosen])

    def answers_in(self, batch: Batch) -> int:
        return sum(len(target) + 1 for target in batch.targets)  # each word, and the end

    def spell(self, source: Array, written: Array) -> tuple[list[str], list[str]]:
        text = self.examples["test"][self.showcase_index].text
        return self.codec.words(source, text), self.codec.words(written, text)

    @cached_property
    def showcase_index(self) -> int:
        """The test example of median length."""
        return int(np.argsort(self.texts["test"].lengths, kind="stable")[len(self.examples["test"]) // 2])

    def showcase(self) -> Batch:
        return self.batch("test", np.array([self.showcase_index]))

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        return self._scores(split, answers, np.arange(len(answers.given)))

    def block_scores(self, answers: Answers) -> list[float]:
        return [self._scores("test", answers, block)[self.metric.name] for block in self.test_blocks()]

    def _scores(self, split: Split, answers: Answers, places: Array) -> dict[str, float]:
        examples = [self.examples[split][n] for n in np.concatenate(self.reading_order(split))[places]]
        written = [self.codec.words(ids, example.text) for ids, example in zip(answers.given[places], examples)]
        if self.metric is ROUGE1:
            texts = [" ".join(word if word != UNKNOWN else "xunknownx" for word in words) for words in written]
            scores = rouge(texts, [example.label for example in examples])
        else:
            right = (words in map(self.codec.split, example.label) for words, example in zip(written, examples))
            scores = {EXACT_MATCH.name: sum(right) / len(examples)}
        unseen = [
            word in words
            for words, e in zip(written, examples)
            for word in self.codec.split(e.label[0])
            if word not in self.trained_on
        ]
        return scores | ({UNSEEN_COPIED.name: float(np.mean(unseen))} if unseen else {})
