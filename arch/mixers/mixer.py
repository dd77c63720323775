"""What a residual block needs of its mixer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.bodies.body import Layout, Learnt
from seqlab.arch.cells.design import MixerDesign


class Mixer(Learnt, ABC):
    design: MixerDesign  # what the block puts around it
    convolves = False  # whether it applies the design's convolution itself, rather than the block on its input
    skip: Array | None = None  # after `forward`: what is to be added to its output past the norm, if anything
    d_skip: Array  # and its gradient, which the block sets before `backward`
    output_size: int
    head_size: int  # of its output
    carried: int  # numbers of each sequence, from one stretch of a stream to the next

    @abstractmethod
    def numbers_held(self, steps: int, batch: int) -> int: ...

    def state_size(self, steps: int) -> int | None:
        """How many numbers the mixer carries, counted as in `Body.state_size`."""
        return self.carried

    @abstractmethod
    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        """(time × batch, width) → contiguous (time × batch, output_size). `state` is flat, and advances in place.

        The caller may overwrite the result.
        """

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
