"""What a residual block needs of its mixer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.matrix import MixerDesign
from seqlab.arch.parameters import Parameter


class Mixer(ABC):
    design: MixerDesign  # what the block puts around it
    convolves = False  # whether it applies the design's convolution itself, rather than the block on its input
    output_size: int
    head_size: int  # of its output
    carried: int  # numbers of each sequence, from one stretch of a stream to the next

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]: ...

    @abstractmethod
    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None: ...

    @abstractmethod
    def numbers_held(self, steps: int, batch: int) -> int: ...

    def state_size(self, steps: int) -> int:
        """As `Body.state_size`."""
        return self.carried

    @abstractmethod
    def forward(self, x: Array, layout: Layout, state: Array) -> Array:
        """(time × batch, width) → contiguous (time × batch, output_size). `state` is flat, and advances in place."""

    @abstractmethod
    def backward(self, dy: Array, dx: Array) -> None:
        """Write `dx` and the parameters' gradients. `dy` is overwritten."""


def dense_init(init: str) -> str:
    """The initialisations of a recurrence leave the layers around it as usual."""
    return init if init == "orthogonal" else "uniform"


def pieces(state: Array, sizes: Iterable[int], batch: int) -> Iterator[Array]:
    """A flat state, cut up for parts that carry so many numbers of each sequence."""
    at = 0
    for size in sizes:
        yield state[at : at + size * batch]
        at += size * batch
