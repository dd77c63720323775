"""State tracking (Merrill, Petty and Sabharwal, 2024): each input rearranges some things. Say how they now lie.

input   bac  acb  acb  cab        input   ba  ab  ba  ba        With 2 things, this is parity.
answer  bac  bca  bac  cba        answer  ba  ba  ab  ba
"""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import Annotated

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.synthetic.longer import EXAMPLES, LongerInTest
from seqlab.datasets.task import Batch, Split
from seqlab.errors import InputError

MOST_SYMBOLS = 6
VALID_BATCHES, TEST_BATCHES = 8, 16


@cache
def products(symbols: int) -> Array:
    """[a, b] is the arrangement that b makes of a. Arrangements are numbered in alphabetical order."""
    arrangements = np.array(list(itertools.permutations(range(symbols))))
    digits = symbols ** np.arange(symbols)[::-1]
    return np.searchsorted(arrangements @ digits, arrangements[:, arrangements] @ digits)


class Permutations(LongerInTest):
    name = "permutations"
    summary = "give the product of the permutations so far, on longer inputs than in training"
    baseline_name = "repeat the input"

    def __init__(
        self,
        length: int,
        symbols: Annotated[int, "how many things are permuted"] = 5,
        test_factor: Annotated[int, "test sequences are so many times as long"] = 10,
        growth: Annotated[
            int, "training batches after which their length grows by one, from 2; 0 starts at the full length"
        ] = 0,
    ) -> None:
        super().__init__(length)
        if not 2 <= symbols <= MOST_SYMBOLS or test_factor < 1 or growth < 0:
            raise InputError(
                f"permutations needs 2 to {MOST_SYMBOLS} symbols, a test_factor from 1, and a growth from 0"
            )
        self.products = products(symbols)
        self.variant = f"{symbols} things"
        self.growth = growth
        self.vocabulary = self.outputs = len(self.products)
        valid, test = min(3, test_factor) * length, test_factor * length
        self.lengths = {"valid": [valid] * VALID_BATCHES, "test": [test] * TEST_BATCHES}
        self.baseline = self.trivial_score("test")
        self.notes = (
            f"It trains at length {length}, validates at {valid}, and is tested on every step of "
            f"{TEST_BATCHES * EXAMPLES} sequences of length {test}.",
        )
        if growth:
            self.notes += (f"Training starts at length 2, and adds one after every {growth:,} batches.",)

    def training_lengths(self, rng: np.random.Generator) -> Iterator[int]:
        """Until a model knows the product of two, its mistakes at all later steps are only noise to it."""
        for length in range(2, self.length):
            yield from itertools.repeat(length, self.growth)
        yield from itertools.repeat(self.length)

    def trivial_score(self, split: Split) -> float:
        """Right at the first step, and by chance at the others."""
        length = self.lengths[split][0]
        return (1 + (length - 1) / self.outputs) / length

    def sample_at(self, rng: np.random.Generator, length: int, batch_size: int) -> Batch:
        inputs = rng.integers(0, self.outputs, (length, batch_size))
        answers = inputs.copy()
        for t in range(1, length):
            answers[t] = self.products[answers[t - 1], inputs[t]]
        return Batch(inputs, answers.ravel(), due=np.ones(inputs.shape, bool))
