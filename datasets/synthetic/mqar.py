"""Multi-query associative recall (Arora et al., 2024). With 2 pairs, at length 10:

input   c 7 a 5 9 b a 6 c d        input   b 6 d 9 b 8 7 7 d a
answer              5   7          answer          6       9

Keys and values are all different within an example. The tokens between the queries are drawn at random, but
are never one of its keys, which would seem to give that key another value.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np

from seqlab.datasets.metrics import ACCURACY, Array
from seqlab.datasets.synthetic.base import STREAMS, SyntheticTask, pooled
from seqlab.datasets.task import Batch
from seqlab.errors import InputError

NEARNESS = 0.99  # a query's chance of standing at some distance falls as this power of it


def _different(rng: np.random.Generator, choices: int, count: int, batch_size: int) -> Array:
    """(count, batch), with no number twice in a column."""
    if 4 * count * count > choices:
        return rng.random((batch_size, choices), np.float32).argsort(axis=1)[:, :count].T
    drawn = rng.integers(0, choices, (count, batch_size))
    while (repeats := (np.diff(np.sort(drawn, axis=0), axis=0) == 0).any(axis=0)).any():
        drawn[:, repeats] = rng.integers(0, choices, (count, repeats.sum()))
    return drawn


class MQAR(SyntheticTask):
    name = "mqar"
    summary = "give each key's value, as the keys come up among random tokens"
    vocabulary: int
    loss, readout = "softmax", "steps"
    metric = ACCURACY
    good_enough = 0.998
    writes_its_inputs = True

    def __init__(
        self,
        length: int,
        pairs: Annotated[int, "how many pairs to recall"] = 4,
        tokens: Annotated[int, "half of them are keys, and half values"] = 8192,
        growth: Annotated[int, "training batches after which their pairs double, from 2; 0 starts with all"] = 0,
    ) -> None:
        if pairs < 1 or growth < 0 or not 2 * pairs <= tokens <= 10**6:
            raise InputError(
                f"mqar needs a pair or more, a growth from 0, and from {2 * max(pairs, 1)} to a million tokens"
            )
        self.shortest = self.possible_length(pairs=pairs)
        self.pairs = self.answered = pairs
        self.vocabulary = self.outputs = tokens
        self.growth = growth
        super().__init__(length)
        self.variant = "1 pair" if pairs == 1 else f"{pairs} pairs"
        self.baseline = 1 / pairs
        self.baseline_name = "any stored value, whatever the key"
        if pairs == 1:  # then keys are not needed at all
            self.baseline = 1 / (tokens - tokens // 2)
            self.baseline_name = "guess"
        self.notes = (f"There are {pairs} pairs out of {tokens:,} tokens, in {length:,} steps.",)
        if growth and pairs > 2:
            self.notes += (f"Training starts with 2 pairs, and doubles them after every {growth:,} batches.",)

    @classmethod
    def possible_length(cls, **arguments: Any) -> int:
        return 4 * arguments["pairs"]

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        return self._sample(self.pairs, rng, batch_size)

    def _sample(self, pairs: int, rng: np.random.Generator, batch_size: int) -> Batch:
        half = self.vocabulary // 2
        sequences = np.arange(batch_size)
        inputs = rng.integers(0, self.vocabulary, (self.length, batch_size))
        keys = _different(rng, half, pairs, batch_size)
        inputs += half * (inputs[:, None] == keys).any(axis=1)
        inputs[: 2 * pairs : 2] = keys
        inputs[1 : 2 * pairs : 2] = values = half + _different(rng, self.vocabulary - half, pairs, batch_size)
        # Each place waits for a time with its own rate, and the earliest win: a weighted draw without replacement.
        distances = np.arange(1, self.length // 2 - pairs + 1)
        waits = rng.standard_exponential((batch_size, len(distances))) * distances**NEARNESS
        places = 2 * (pairs + rng.permuted(waits.argsort(axis=1)[:, :pairs], axis=1).T)
        answers = np.full(inputs.shape, -1)
        inputs[places, sequences], answers[places, sequences] = keys, values
        return Batch(inputs, answers[answers >= 0], due=answers >= 0)

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        """With many pairs alone, a model can stay for very long on the plateau of ignoring the keys."""
        rng = np.random.default_rng([STREAMS["train"], seed])
        pairs = 2 if self.growth else self.pairs
        while pairs < self.pairs:
            yield from itertools.islice(self._stream(pairs, rng, batch_size), self.growth)
            pairs *= 2
        yield from self._stream(self.pairs, rng, batch_size)

    def _stream(self, pairs: int, rng: np.random.Generator, batch_size: int) -> Iterator[Batch]:
        while True:
            yield from pooled(partial(self._sample, pairs, rng), batch_size, self.length)
