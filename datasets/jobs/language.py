"""Language modelling: predict each character or word from all those before it.

input   t h e _ c a t        input   the  cat  sat   <eos>
answer  h e _ c a t _        answer  cat  sat  <eos> a
"""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Answers, Array
from seqlab.datasets.task import SPLITS, Batch, Split, Task, frequencies
from seqlab.datasets.text.split import split_text
from seqlab.datasets.text.vocabulary import END_OF_LINE, Vocabulary, tokenise
from seqlab.errors import InputError

UNITS = {"char": "character", "word": "word"}
FEWEST_CHARACTERS = 100
MOST_WORDS = 10_000  # in the vocabulary of a text that does not come with one
HELD_OUT_STEPS = 1024  # read at a time; the state is carried, so this changes no score
CUT_FROM_THE_END = (
    "Held-out parts are unbroken stretches from the end of the text. Each has its own subject, so one can be much "
    "harder than the other for every model: compare models on one part, never a validation score with a test score."
)


@dataclass(frozen=True)
class TextCodec:
    tokens: list[str]
    unit: str
    kind: Literal["text"] = "text"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokens)

    @property
    def line_end(self) -> int:
        return int(self.encode("\n")[0])

    def encode(self, text: str) -> Array:
        return self.vocabulary.encode(tokenise(text, self.unit))

    def decode(self, ids: Iterable[int]) -> str:
        tokens = (self.tokens[n] for n in ids)
        return "".join(tokens) if self.unit == "char" else re.sub(f" ?{END_OF_LINE} ?", "\n", " ".join(tokens))

    def stream(self, targets: Array) -> Iterator[Batch]:
        """One unbroken stream, as if after a line end, so that every token is scored once with all its context."""
        inputs = np.concatenate([np.array([self.line_end], targets.dtype), targets[:-1]])[:, None]
        for at in range(0, len(targets), HELD_OUT_STEPS):
            yield Batch(inputs[at : at + HELD_OUT_STEPS], targets[at : at + HELD_OUT_STEPS], continues=at > 0)


@dataclass(frozen=True, eq=False)
class Corpus:
    """A text as token ids, in three parts."""

    name: str
    codec: TextCodec
    parts: dict[Split, Array]
    checksum: str
    notes: tuple[str, ...]

    @cached_property
    def counts(self) -> Array:
        counts = np.zeros(len(self.codec.tokens), np.int64)
        np.add.at(counts, self.parts["train"], 1)  # bincount would first widen the whole text to 64 bits
        return counts

    @classmethod
    def from_texts(cls, name: str, given: Mapping[Split, str], unit: str, closed: bool = False) -> "Corpus":
        """Parts that are not given come from the training text's end. A `closed` vocabulary keeps every word."""
        if (size := len(given["train"])) < FEWEST_CHARACTERS:
            raise InputError(f"{name} has {size} characters; a language model needs at least {FEWEST_CHARACTERS}")
        texts = {split: text if text.endswith("\n") else text + "\n" for split, text in given.items()}
        digest = hashlib.sha256()
        note = ""
        for split in filter(texts.__contains__, SPLITS):
            if split != "train":  # so that moving text from one part to another makes other data
                digest.update(f"\0{split}\0".encode())
            digest.update(texts[split].encode())
        if len(texts) < 3:
            train, valid, test, note = split_text(texts["train"])
            if len(texts) == 2:  # the one part that is missing takes both cuts
                valid = test = valid + test
            note = f"{CUT_FROM_THE_END} {note}".strip()
            texts = {"train": train, "valid": texts.get("valid", valid), "test": texts.get("test", test)}
        # Words seen once stand in for those never seen, so that the model learns how likely an unknown word is.
        fewest, most = (1, None) if unit == "char" or closed else (2, MOST_WORDS)
        codec = TextCodec(Vocabulary.count(tokenise(texts["train"], unit), fewest, most).tokens, unit)
        parts = {split: codec.encode(texts[split]) for split in SPLITS}
        if min(map(len, parts.values())) == 0 or len(codec.tokens) < 3:
            raise InputError(f"{name} has too few different {UNITS[unit]}s to model")
        return cls(name, codec, parts, digest.hexdigest(), (note,) if note else ())


class LanguageModelling(Task):
    predicts_its_inputs = True
    kind, loss, readout = "text", "softmax", "steps"
    baseline_name = "unigram"
    codec: TextCodec

    def __init__(self, corpus: Corpus, length: int) -> None:
        self.corpus = corpus
        self.length = length
        self.name = corpus.name
        self.checksum = corpus.checksum
        self.codec = corpus.codec
        self.sentence_end = corpus.codec.line_end if corpus.codec.unit == "word" else None
        self.summary = f"predict the next {UNITS[corpus.codec.unit]}"
        self.metric = BITS_PER_CHARACTER if corpus.codec.unit == "char" else PERPLEXITY
        self.vocabulary = self.outputs = len(corpus.codec.tokens)
        train, valid, test = (corpus.parts[split] for split in SPLITS)
        self.prior = frequencies(corpus.counts)
        self.baseline = self.trivial_score("test")
        self.notes = (
            f"{len(train):,} {UNITS[corpus.codec.unit]}s train, {len(valid):,} validate and {len(test):,} test. "
            f"The vocabulary has {self.outputs:,} entries; {np.mean(test == corpus.codec.vocabulary.unknown):.1%} "
            "of the test tokens are scored as its unknown token.",
            *corpus.notes,
        )

    def trivial_score(self, split: Split) -> float:
        tokens = self.corpus.parts[split]
        unigrams = frequencies(self.corpus.counts)
        return self.measure(split, Answers(-np.log(unigrams[tokens]), tokens, tokens))[self.metric.name]

    @property
    def families(self) -> tuple[str, ...]:
        return self.kind, self.codec.unit

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """The text is a ring, with readers spaced evenly round it. Each pass starts them afresh at a random place."""
        tokens = self.corpus.parts["train"]
        rng = np.random.default_rng([0, seed])
        places = np.arange(self.length + 1)[:, None] + np.arange(batch_size) * len(tokens) // batch_size
        for _ in itertools.count():
            start = rng.integers(len(tokens))
            for read in range(0, max(1, len(tokens) // batch_size), self.length):
                window = tokens.take(places + (start + read), mode="wrap")
                yield Batch(window[:-1], window[1:].ravel(), continues=read > 0)

    def epoch_steps(self, batch_size: int) -> int:
        return -(-max(1, len(self.corpus.parts["train"]) // batch_size) // self.length)

    def read(self, split: Split) -> Iterator[Batch]:
        return self.codec.stream(self.corpus.parts[split])

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.length, batch_size), (HELD_OUT_STEPS, 1)]
