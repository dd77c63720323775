"""What every task gives a model: seeded training batches, fixed held-out ones, and a way to be scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from seqlab.datasets.metrics import Answers, Array, Metric

type Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")
BLOCKS = 50
NO_TARGETS = np.empty(0)  # of a batch that is only to be answered


class Batch(NamedTuple):
    inputs: Any  # token ids (time, batch), numbers (time, batch, features), or a sparse (batch, vocabulary)
    targets: Array  # one for each answer that is due, step by step and then sequence by sequence
    lengths: Array | None = None  # (batch,) real steps of each sequence, if not all
    due: Array | None = None  # (time, batch) True where an answer is due, if not at every real step
    continues: bool = False  # each sequence goes on from the same one in the batch before
    words: int | None = None  # how many tokens went into a sparse matrix

    @property
    def tokens(self) -> int:
        if self.words is not None:
            return self.words
        return self.inputs.shape[0] * self.inputs.shape[1] if self.lengths is None else int(self.lengths.sum())


def frequencies(counts: Array) -> Array:
    """Each class's share, with one more of each so that none is impossible."""
    return (counts + 1) / (counts + 1).sum()


class TaskInterface:
    """All that a model must know of its task, and so all that a saved model needs in place of the data."""

    kind: str  # tasks of one kind share default settings and a row of the report
    vocabulary: int | None = None  # how many token ids there are, if inputs are tokens
    features: int = 0  # otherwise, how many numbers a step has
    length: int  # the lag of a synthetic task, the steps of truncated BPTT on a stream, or the longest training example
    outputs: int
    loss: Literal["softmax", "sigmoid", "squared"]
    readout: Literal["last", "steps", "pooled"]
    # The classes' frequencies in training data, which a model starts from. Left to learn them, its units saturate.
    prior: Array | None = None
    sentence_end: int | None = None  # the token after which a language model's sentence starts
    longest: int = 0  # the most words in a target, where those are sequences
    codec: Any = None  # turns new text or numbers into inputs as the training data were
    text_column: str | None = None  # of the table that its texts were read from
    named_columns: Mapping[str, str] = {}  # of a saved model: the roles that its user gave to columns

    @property
    def is_stream(self) -> bool:
        """Whether each batch goes on from the one before, as a language model's do."""
        return self.kind == "text"

    @property
    def needs_decoder(self) -> bool:
        """Whether an answer is a sequence, which a model writes word by word."""
        return self.kind == "translation"

    @property
    def reads(self) -> str:
        """The kind whose inputs it has. Regression has those of classification, or of sequences."""
        return self.codec.kind if self.kind == "regression" else self.kind


class Task(TaskInterface, ABC):
    name: str
    summary: str
    variant = ""  # what tells it from others of its name, such as "2 pairs"
    resolution = 0.0  # the least by which two test scores can differ
    built_in = False  # so that a user's file or class does not get the defaults of a namesake
    answered: int | None = None  # steps of a sequence with an answer, where those are few
    writes_its_inputs = False  # whether its answers are tokens of its own vocabulary, so that weights can be tied
    predicts_its_inputs = False  # whether an answer is a later input, which no model may look ahead to
    stretches = True  # whether the sequences grow with the length that the user chooses

    metric: Metric
    other_metrics: tuple[Metric, ...] = ()  # reported on test data beside it
    baseline: float  # the score of knowing nothing about the input
    baseline_name: str
    threshold: float | None = None  # the score that counts as solved
    good_enough: float | None = None  # without one: a validation accuracy at which training may as well stop
    checksum: str | None = None  # SHA-256 of the data, if there is any
    notes: tuple[str, ...] = ()  # how the data were read and split

    @property
    def profiles(self) -> tuple[str, ...]:
        """The names under which to look for settings that suit this task, broadest first."""
        return (*self.families, self.name) if self.built_in else self.families

    @property
    def families(self) -> tuple[str, ...]:
        return (self.kind,)

    @cached_property
    def baseline_on_validation(self) -> float:
        """The baseline for tuning, which must read no figure that came from test data."""
        return self.trivial_score("valid")

    @cached_property
    def validation_tokens(self) -> int:
        return sum(batch.tokens for batch in self.read("valid"))

    @cached_property
    def validation_answers(self) -> int:
        return sum(len(batch.targets) for batch in self.read("valid"))

    def trivial_score(self, split: Split) -> float:
        """A task whose baseline depends on the data works it out here."""
        return self.baseline

    @abstractmethod
    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """An endless stream that depends on nothing but the arguments."""

    @abstractmethod
    def read(self, split: Split) -> Iterator[Batch]:
        """Every example of a split once, always in the same order."""

    def pieces(self, batch: Batch) -> list[Batch]:
        """A training batch as smaller ones with the same answers, if it is mostly padding."""
        return [batch]

    def answers_in(self, batch: Batch) -> int:
        """How many terms the batch's loss is the mean of."""
        return len(batch.targets)

    @abstractmethod
    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        """The largest (time, batch) of the training batches and of the held-out ones."""

    def largest_batch(self, batch_size: int) -> Batch:
        """A training batch that takes as much memory as any is likely to."""
        return next(self.train_batches(batch_size, 0))

    def one_example(self) -> Batch | None:
        """A typical one of the validation data, if a model in use would be given them one at a time."""
        return None

    def calibrated(self, answer: Callable[[Batch], Array]) -> Any:
        """The codec to save with a model that gives these answers."""
        return self.codec

    def showcase(self) -> Batch:
        """Of a task whose answers are sequences: one test example to draw."""
        raise NotImplementedError

    def spell(self, source: Array, written: Array) -> tuple[list[str], list[str]]:
        """The words of the showcase, and of an answer to it."""
        raise NotImplementedError

    def epoch_steps(self, batch_size: int) -> int | None:
        """Batches in one pass over the training data, if they have an end."""
        return None

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        """The scores of the answers to `read(split)`, by name; `metric` is among them."""
        return {metric.name: metric.score(answers) for metric in (self.metric, *self.other_metrics) if metric.score}

    def block_scores(self, answers: Answers) -> list[float]:
        """The test score on each of some blocks of the answers, whose spread shows the test set's own uncertainty."""
        assert self.metric.score
        blocks = zip(*(np.array_split(part, min(BLOCKS, len(answers.right))) for part in answers))
        return [self.metric.score(Answers(*block)) for block in blocks]

    def trivial_scores(self, split: Split) -> dict[str, float]:
        """The trivial baseline's score, by each metric for which that is known."""
        return {self.metric.name: self.trivial_score(split)}

    def solved(self, score: float, margin: float = 0.0) -> bool:
        """With `margin`, the error must be smaller than the threshold's by that share."""
        if self.threshold is None:
            return False
        if self.metric.higher_is_better:
            return score >= self.threshold + margin * (1 - self.threshold)
        return score < self.threshold * (1 - margin)
