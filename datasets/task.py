"""What every task gives a model: seeded training batches, fixed held-out ones, and a way to be scored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from seqlab.datasets.metrics import Array, Metric

Split: TypeAlias = Literal["valid", "test"]


class Batch(NamedTuple):
    inputs: Array  # token ids (time, batch), or numbers (time, batch, features)
    targets: Array  # one for each answer that is due, step by step and then sequence by sequence
    lengths: Array | None = None  # (batch,) real steps of each sequence, if not all
    due: Array | None = None  # (time, batch) True where an answer is due, if not at every real step
    continues: bool = False  # each sequence goes on from the same one in the batch before


class Task(ABC):
    name: str
    summary: str
    kind: str  # tasks of one kind share default settings and a row of the report
    length: int  # the lag of a synthetic task, or the steps of truncated BPTT on a stream

    vocabulary: int | None = None  # how many token ids there are, if inputs are tokens
    features: int = 0  # otherwise, how many numbers a step has
    outputs: int
    loss: Literal["softmax", "sigmoid", "squared"]
    readout: Literal["last", "steps", "pooled"]
    prior: Array | None = None  # the classes' frequencies in training data

    metric: Metric
    baseline: float  # the score of knowing nothing about the input
    baseline_name: str
    threshold: float | None = None  # the score that counts as solved
    checksum: str | None = None  # SHA-256 of the data, if there is any
    notes: tuple[str, ...] = ()  # how the data were read and split

    @property
    def profiles(self) -> tuple[str, ...]:
        """The names under which to look for settings that suit this task, broadest first."""
        return self.kind, self.name

    @abstractmethod
    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """An endless stream that depends on nothing but the arguments."""

    @abstractmethod
    def held_out(self, split: Split) -> Iterator[Batch]: ...

    @abstractmethod
    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        """The largest (time, batch) of the training batches and of the held-out ones."""

    def solved(self, score: float, margin: float = 0.0) -> bool:
        """With `margin`, the error must be smaller than the threshold's by that share."""
        if self.threshold is None:
            return False
        if self.metric.higher_is_better:
            return score >= self.threshold + margin * (1 - self.threshold)
        return score < self.threshold * (1 - margin)
