"""Stochastic gradient descent with momentum."""

from seqlab.arch.backends import Array
from seqlab.arch.functions import Number
from seqlab.arch.optimisers.optimiser import Optimiser, clipped


def _sgd(w: Number, g: Number, m: Number, *scalars: Number) -> tuple[Number, Number]:
    norm, per_cap, rate, momentum = scalars
    m = momentum * m + clipped(g, norm, per_cap)
    return w - rate * m, m


class SGD(Optimiser):
    USUAL_RATE = 0.1

    def _move(self, w: Array, g: Array) -> None:
        (m,) = self.moments
        self.backend.map(_sgd, (w, g, m), (w, m), self.norm, self.per_cap, self.factor(0), self.momentum)
