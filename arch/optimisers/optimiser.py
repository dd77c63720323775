"""What every optimiser does: penalties, clipping and weight decay, around its own update."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from seqlab.arch.backends import Array, Scalar
from seqlab.arch.functions import Number, maximum, sign
from seqlab.arch.parameters import Parameters


def _penalised(g: Number, w: Number, l1: Number, l2: Number) -> Number:
    """The gradient with that of l1 |w| + l2 w² / 2 added."""
    return g + l1 * sign(w) + l2 * w


def _decayed(w: Number, rate: Number, decay: Number) -> Number:
    return w * (1 - rate * decay)


def clipped(g: Number, norm: Number, per_cap: Number) -> Number:
    """Clipping by global norm (Pascanu et al., 2013) caps the length, not the direction. `per_cap` is 1 / cap."""
    return g * (1 / maximum(norm * per_cap, 1))


class Optimiser(ABC):
    MOMENTS = 1  # running averages that it keeps for each weight
    USUAL_RATE: float  # where a search for the learning rate starts

    def __init__(
        self,
        parameters: Parameters,
        momentum: float = 0.9,
        clip: float | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        decay: float = 0.0,
    ) -> None:
        """`l1` and `l2` join the loss. `decay` shrinks directly (Loshchilov and Hutter, 2019). All spare the biases."""
        self.parameters = parameters
        self.backend = parameters.backend
        self.momentum = momentum
        self.l1 = l1
        self.l2 = l2
        self.decay = decay
        self.per_cap = 1 / clip if clip else 0.0
        self.moments = [self.backend.zeros(*parameters.values.shape) for _ in range(self.MOMENTS)]
        self.steps = 0
        # What changes from step to step lies in the back end's memory, so that a recorded step can be made again.
        self.factors = self.backend.zeros(*self.factors_ahead(np.zeros(1)).shape)
        self.norm = self.backend.zeros(1, 1)  # of the gradient, before clipping
        self._allocate()

    def _allocate(self) -> None:  # noqa: B027
        """Most optimisers need only their moments."""

    def factors_ahead(self, learning_rates: Array) -> Array:
        """A row for each of the next steps, which have these rates. The first column is the rate."""
        return learning_rates[:, None]

    def factor(self, column: int) -> Array:
        return self.factors[:, column : column + 1]

    def step(self, learning_rate: float) -> Scalar:
        """Update the weights, and return the gradient's norm before clipping."""
        self.backend.put(self.factors_ahead(np.array([learning_rate])), self.factors)
        self.update()
        self.count_steps(1)
        return self.norm.sum()

    def update(self) -> None:
        """All of a step's kernel calls, given its `factors`."""
        w = self.parameters.values
        g = self.parameters.gradients
        penalised = self.parameters.penalised
        if self.l1 or self.l2:
            self.backend.map(_penalised, (g[:, :penalised], w[:, :penalised]), (g[:, :penalised],), self.l1, self.l2)
        self.backend.norm(g, self.norm)
        if self.decay:
            self.backend.map(_decayed, (w[:, :penalised],), (w[:, :penalised],), self.factor(0), self.decay)
        self._move(w, g)
        self.parameters.keep_within_limits()

    @abstractmethod
    def _move(self, w: Array, g: Array) -> None: ...

    def count_steps(self, count: int) -> None:
        """Note that so many updates have been made, which must be no more than `steps_unattended`."""
        self.steps += count

    def steps_unattended(self) -> float:
        """How many updates can follow one another before the host has work to do."""
        return np.inf

    def _kept(self) -> list[Array]:
        return self.moments

    def snapshot(self) -> dict[str, Array]:
        return {str(n): self.backend.host(array) for n, array in enumerate(self._kept())}

    def restore(self, snapshot: Mapping[str, Array], steps: int) -> None:
        for n, array in enumerate(self._kept()):
            self.backend.put(snapshot[str(n)], array)
        self.steps = steps
