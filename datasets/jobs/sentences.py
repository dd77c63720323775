"""The base of tasks on separate texts, or other sequences, of unequal length."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.task import BLOCKS, SPLITS, Batch, Split, Task

HELD_OUT_BATCH = 32
MOST_PADDING, FREE_PADDING = 3, 8192  # steps of padding for each real one; and in all, below which it is no matter


def similar_lengths(lengths: Array) -> list[Array]:
    """The sequences' numbers, in as many groups as it takes for none to be mostly padding."""
    groups: list[Array] = []
    rest = np.arange(len(lengths))
    while True:
        longest = lengths[rest].max()
        tokens = lengths[rest].sum()
        if longest * len(rest) - tokens <= max(MOST_PADDING * tokens, FREE_PADDING):
            return [*groups, rest]
        long = lengths[rest] * (1 + MOST_PADDING) > longest
        groups = [*groups, rest[long]]
        rest = rest[~long]


class Ragged(NamedTuple):
    """Sequences end to end."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, sequences: Iterable[Array]) -> "Ragged":
        listed = list(sequences)
        lengths = np.fromiter(map(len, listed), np.intp)
        values = np.ascontiguousarray(np.concatenate(listed))  # or picking rows would copy them all each time
        return cls(values, np.cumsum(lengths) - lengths, lengths)

    def places(self, chosen: Array) -> tuple[Array, Array]:
        """(time, batch): where each step is in `values`, and whether it is real."""
        steps = np.arange(self.lengths[chosen].max())[:, None]
        real = steps < self.lengths[chosen]
        return (self.starts[chosen] + steps) * real, real


class DataFacts(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def checksum(self) -> str: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


class SentenceTask(Task):
    stretches = False
    texts: dict[Split, Ragged]
    test_groups: list[str] | None = None

    def describe(self, data: DataFacts, noun: str) -> None:
        self.name = data.name
        self.checksum = data.checksum
        self.text_column = getattr(data, "text_column", None)
        self.test_groups = getattr(data, "test_groups", None)
        self.length = int(self.texts["train"].lengths.max())  # models are told it, so held-out data has no say
        train, valid, test = (len(self.texts[split].lengths) for split in SPLITS)
        sizes = f"{train:,} {noun} train, {valid:,} validate and {test:,} test."
        if self.vocabulary:
            sizes += f" The vocabulary has {self.vocabulary:,} entries."
        self.notes = (sizes, *data.notes)

    @abstractmethod
    def batch(self, split: Split, chosen: Array) -> Batch: ...

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([0, seed])
        count = len(self.texts["train"].lengths)
        while True:
            for chosen in np.array_split(rng.permutation(count), self.epoch_steps(batch_size)):
                yield self.batch("train", chosen)

    def one_example(self) -> Batch:
        lengths = self.texts["valid"].lengths
        return self.batch("valid", np.argsort(lengths, kind="stable")[len(lengths) // 2 :][:1])

    def largest_batch(self, batch_size: int) -> Batch:
        """The longest text, among others of all lengths."""
        order = np.argsort(-self.texts["train"].lengths, kind="stable")
        return self.batch("train", order[:: self.epoch_steps(batch_size)])

    def pieces(self, batch: Batch) -> list[Batch]:
        if batch.lengths is None or len(groups := similar_lengths(batch.lengths)) == 1:
            return [batch]
        owners = self.target_owners(batch.lengths)
        return [
            Batch(
                batch.inputs[: batch.lengths[group].max(), group],
                batch.targets[np.isin(owners, group)],
                batch.lengths[group],
            )
            for group in groups
        ]

    def target_owners(self, lengths: Array) -> Array:
        """The sequence that each of a batch's targets belongs to."""
        return np.arange(len(lengths))

    def epoch_steps(self, batch_size: int) -> int:
        return -(-len(self.texts["train"].lengths) // batch_size)

    def test_blocks(self) -> list[Array]:
        """Places in the reading order, dealt out so that each block has examples of every length.

        A group's examples are alike, so they share a block.
        """
        if self.test_groups and len(set(self.test_groups)) > 1:
            numbers = np.unique(self.test_groups, return_inverse=True)[1][np.concatenate(self.reading_order("test"))]
            return [np.flatnonzero(numbers % BLOCKS == block) for block in np.unique(numbers % BLOCKS)]
        count = len(self.texts["test"].lengths)
        return [np.arange(first, count, BLOCKS) for first in range(min(BLOCKS, count))]

    def reading_order(self, split: Split) -> Sequence[Array]:
        """Longest first, so that there is little padding."""
        order = np.argsort(-self.texts[split].lengths, kind="stable")
        batches = np.split(order, range(HELD_OUT_BATCH, len(order), HELD_OUT_BATCH))
        return [chosen[group] for chosen in batches for group in similar_lengths(self.texts[split].lengths[chosen])]

    def read(self, split: Split) -> Iterator[Batch]:
        return (self.batch(split, chosen) for chosen in self.reading_order(split))

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        shapes = []
        for split, texts in self.texts.items():
            size = max(HELD_OUT_BATCH, batch_size) if split == "train" else HELD_OUT_BATCH
            longest = np.sort(texts.lengths)[-size:]
            shapes += [(int(longest[group].max()), len(group)) for group in similar_lengths(longest)]
        return shapes
