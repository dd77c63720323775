"""The middle of a model: from a row of features a token to a row of features for each answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Indices
from seqlab.arch.padding import real_steps
from seqlab.arch.parameters import Parameter


class Layout(NamedTuple):
    """The shape of a batch, and where its answers are due."""

    steps: int
    batch: int
    lengths: Indices | None = None
    rows: Indices | None = None  # those of the time × batch rows that are wanted, if not all
    last: bool = False  # instead, one row a sequence, after it has all been read
    read: int = 0  # steps of the same stream that came before
    learning: bool = True  # whether a backward pass may follow

    def real_steps(self) -> Array:
        """(time, batch): True where there is a token."""
        return real_steps(np.full(self.batch, self.steps) if self.lengths is None else self.lengths, self.steps)

    def last_rows(self) -> Indices:
        return ((self.steps if self.lengths is None else self.lengths) - 1) * self.batch + np.arange(self.batch)


class Learnt(ABC):
    """What a body and a mixer have in common."""

    @property
    def carries_its_past(self) -> bool:
        """Whether a sequence may be given in parts, with the state passed on."""
        return True

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]: ...

    @abstractmethod
    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None: ...

    def statistics(self) -> dict[str, Array]:
        """What it has gathered in training other than by gradients, as a batch norm does."""
        return {}

    def set_statistics(self, statistics: Mapping[str, Array]) -> None:  # noqa: B027
        """Most bodies have none."""

    def repeats_after(self, layout: Layout) -> int | None:
        """After how many steps of a stream every batch of this layout makes the same kernel calls. None if never."""
        return 0

    def bytes_outside(self) -> int:
        """Memory that another library held for its first training step, which the back end cannot see."""
        return 0


class Body(Learnt):
    output_size: int
    reads_rows_on_host = False  # so that a recording holds only for answers in the same rows

    @abstractmethod
    def state_shape(self, batch: int) -> tuple[int, ...]:
        """The shape of what is carried from one stretch of a stream to the next."""

    @abstractmethod
    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        """About how many numbers a forward and backward pass hold, beyond the parameters."""

    @abstractmethod
    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        """(time × batch, features) → (answers, output_size). `state` advances in place; `rng` turns on dropout."""

    @abstractmethod
    def backward(self, d_features: Array, dx: Array | None) -> None:
        """Write `dx` and the parameters' gradients. No gradient flows into the carried state."""

    def state_size(self, steps: int) -> int | None:
        """How many numbers it must hold of one sequence, after so many steps, to go on. None if that is not known."""
        return math.prod(self.state_shape(1))
