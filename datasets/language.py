"""Language modelling: predict each character or word from all those before it.

input   t h e _ c a t        input   the  cat  sat   <eos>
answer  h e _ c a t _        answer  cat  sat  <eos> a
"""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Answers, Array
from seqlab.datasets.task import Batch, Split, Task
from seqlab.datasets.text_split import split_text
from seqlab.datasets.vocabulary import END_OF_LINE, Vocabulary, tokenise

UNITS = {"char": "character", "word": "word"}
FEWEST_CHARACTERS = 100
MOST_WORDS = 10_000  # in the vocabulary of a text that does not come with one
HELD_OUT_STEPS = 1024  # read at a time; the state is carried, so this changes no score


@dataclass(frozen=True)
class Corpus:
    """A text as token ids, in three parts."""

    name: str
    unit: str
    vocabulary: Vocabulary
    parts: dict[str, Array]
    checksum: str
    notes: tuple[str, ...]

    @classmethod
    def from_text(cls, name: str, text: str, unit: str) -> "Corpus":
        if len(text) < FEWEST_CHARACTERS:
            raise ValueError(f"{name} has {len(text)} characters; a language model needs at least {FEWEST_CHARACTERS}")
        text = text.rstrip("\n") + "\n"
        checksum = hashlib.sha256(text.encode()).hexdigest()
        train, valid, test, note = split_text(text)
        # Words seen once stand in for those never seen, so that the model learns how likely an unknown word is.
        limits = (1, None) if unit == "char" else (2, MOST_WORDS)
        vocabulary = Vocabulary.count(tokenise(train, unit), *limits)
        texts = {"train": train, "valid": valid, "test": test}
        parts = {split: vocabulary.encode(tokenise(part, unit)) for split, part in texts.items()}
        if min(map(len, parts.values())) == 0 or len(vocabulary) < 3:
            raise ValueError(f"{name} has too few different {UNITS[unit]}s to model")
        return cls(name, unit, vocabulary, parts, checksum, (note,) if note else ())


class LanguageModelling(Task):
    kind, loss, readout = "text", "softmax", "steps"
    baseline_name = "unigram"

    def __init__(self, corpus: Corpus, length: int) -> None:
        self.corpus, self.length, self.name, self.checksum = corpus, length, corpus.name, corpus.checksum
        self.summary = f"predict the next {UNITS[corpus.unit]}"
        self.metric = BITS_PER_CHARACTER if corpus.unit == "char" else PERPLEXITY
        self.vocabulary = self.outputs = len(corpus.vocabulary)
        train, valid, test = (corpus.parts[split] for split in ("train", "valid", "test"))
        counts = np.ones(self.outputs)  # one more than was seen, so that nothing is impossible
        np.add.at(counts, train, 1)
        self.prior = counts / counts.sum()
        self.baseline = self.metric.score(Answers(-np.log(self.prior[test]), test, test))
        self.notes = (
            f"{len(train):,} {UNITS[corpus.unit]}s train, {len(valid):,} validate and {len(test):,} test. "
            f"The vocabulary has {self.outputs:,} entries; {np.mean(test == corpus.vocabulary.unknown):.1%} "
            "of the test tokens are scored as its unknown token.",
            *corpus.notes,
        )

    @property
    def profiles(self) -> tuple[str, ...]:
        return self.kind, self.corpus.unit

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """The text is a ring, with readers spaced evenly round it. Each pass starts them afresh at a random place."""
        tokens, rng = self.corpus.parts["train"], np.random.default_rng([0, seed])
        places = np.arange(self.length + 1)[:, None] + np.arange(batch_size) * len(tokens) // batch_size
        for _ in itertools.count():
            start = rng.integers(len(tokens))
            for read in range(0, max(1, len(tokens) // batch_size), self.length):
                window = tokens.take(places + (start + read), mode="wrap")
                yield Batch(window[:-1], window[1:].ravel(), continues=read > 0)

    def held_out(self, split: Split) -> Iterator[Batch]:
        """One unbroken stream, as if after a line end, so that every token is scored once with all its context."""
        targets = self.corpus.parts[split]
        line_end = self.corpus.vocabulary.encode(["\n" if self.corpus.unit == "char" else END_OF_LINE])
        inputs = np.concatenate([line_end, targets[:-1]])[:, None]
        for at in range(0, len(targets), HELD_OUT_STEPS):
            yield Batch(inputs[at : at + HELD_OUT_STEPS], targets[at : at + HELD_OUT_STEPS], continues=at > 0)

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.length, batch_size), (HELD_OUT_STEPS, 1)]
