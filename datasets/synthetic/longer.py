"""The base of tasks that train on short sequences and are scored on longer ones."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np

from seqlab.datasets.metrics import ACCURACY, Answers, Array
from seqlab.datasets.synthetic.base import STREAMS, SyntheticTask, pooled
from seqlab.datasets.task import Batch, Split
from seqlab.errors import InputError

UNSCORED = -1
EXAMPLES = 16  # of each held-out length


class LongerInTest(SyntheticTask):
    """Validation is on lengths in between, so that the choice of weights knows nothing of the test's."""

    loss, readout = "softmax", "steps"
    metric = ACCURACY
    baseline_name = "guess"
    families = ("memory", "longer")
    stretches = False
    lengths: dict[Split, Sequence[int]]

    @abstractmethod
    def sample_at(self, rng: np.random.Generator, length: int, batch_size: int) -> Batch: ...

    def steps_at(self, length: int) -> int:
        return length

    def sample(self, rng: np.random.Generator, batch_size: int) -> Batch:
        return self.sample_at(rng, self.length, batch_size)

    def largest_batch(self, batch_size: int) -> Batch:
        return self.sample(np.random.default_rng(0), batch_size)

    def train_batches(self, batch_size: int, seed: int) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS["train"], seed])
        waiting = defaultdict[int, list[Batch]](list)

        def batch_of(length: int) -> Batch:
            if not waiting[length]:
                draw = partial(self.sample_at, rng, length)
                waiting[length] = pooled(draw, batch_size, self.steps_at(length), most=32)
            return waiting[length].pop()

        return map(batch_of, self.training_lengths(rng))

    @abstractmethod
    def training_lengths(self, rng: np.random.Generator) -> Iterator[int]:
        """The length of each training batch in turn, for ever."""

    def read(self, split: Split) -> Iterator[Batch]:
        rng = np.random.default_rng([STREAMS[split], 0])
        return (self.sample_at(rng, length, EXAMPLES) for length in self.lengths[split])

    def batch_shapes(self, batch_size: int) -> list[tuple[int, int]]:
        return [(self.steps_at(self.length), batch_size), (self.steps_at(max(self.lengths["test"])), EXAMPLES)]

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        """Each length counts the same, however many answers it has."""
        ends = np.cumsum([len(batch.targets) for batch in self.read(split)])
        by_length = np.split(answers.given == answers.right, ends[:-1])
        return {self.metric.name: float(np.mean([right.mean() for right in by_length]))}


class ChomskyTask(LongerInTest):
    """As in Delétang et al. (2023): the answer is read at blank steps after the input, and is not fed back."""

    vocabulary: int  # the last token is the blank
    shortest = 2

    def __init__(
        self,
        length: int,
        longest_test: Annotated[int, "the longest test input"] = 500,
        test_every: Annotated[int, "from one test length to the next; 1 tests them all"] = 17,
    ) -> None:
        super().__init__(length)
        if longest_test <= length or test_every < 1:
            raise InputError(f"longest_test must be more than the length, {length}, and test_every at least 1")
        test = range(length + 1, longest_test + 1, test_every)
        valid = np.linspace(length + 1, 3 * length, 16)
        self.lengths = {"valid": valid.astype(int).tolist(), "test": test}
        self.notes = (
            f"It trains on lengths up to {length}, validates on {length + 1} to {3 * length}, and is tested on "
            f"{len(test)} lengths from {test[0]} to {test[-1]}, with {EXAMPLES} examples of each.",
        )

    @classmethod
    def possible_length(cls, **arguments: Any) -> int:
        return cls.shortest

    @abstractmethod
    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        """Inputs and answers, each (steps, batch)."""

    def training_lengths(self, rng: np.random.Generator) -> Iterator[int]:
        while True:
            yield from rng.integers(1, self.length + 1, 100).tolist()

    def answer_steps(self, length: int) -> int:
        return 1

    def steps_at(self, length: int) -> int:
        return length + self.answer_steps(length)

    def sample_at(self, rng: np.random.Generator, length: int, batch_size: int) -> Batch:
        inputs, answers = self.draw(rng, length, batch_size)
        due = np.concatenate([np.zeros(inputs.shape, bool), answers != UNSCORED])
        blanks = np.full(answers.shape, self.vocabulary - 1)
        return Batch(np.concatenate([inputs, blanks]), answers[answers != UNSCORED], due=due)
