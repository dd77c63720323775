"""Adam (Kingma and Ba, 2015): each weight moves by its mean gradient, over the root of its mean square."""

import numpy as np

from seqlab.arch.backends import Array, Scalar
from seqlab.arch.functions import Number, sqrt
from seqlab.arch.optimisers.optimiser import Optimiser, clipped

EPSILON = 1e-8


def adam_direction(g: Number, m: Number, v: Number, *scalars: Number) -> tuple[Number, Number, Number]:
    """The direction against which to move, and the new averages."""
    beta1, rest2, m_scale, v_scale = scalars  # rest2 is 1 − β₂, which float32 holds more precisely than β₂
    m = beta1 * m + (1 - beta1) * g
    v = v + rest2 * (g * g - v)
    return m * m_scale / (sqrt(v * v_scale) + EPSILON), m, v


def _adam(w: Number, g: Number, m: Number, v: Number, *scalars: Number) -> tuple[Number, Number, Number]:
    norm, per_cap, rate, *averaging = scalars
    direction, m, v = adam_direction(clipped(g, norm, per_cap), m, v, *averaging)
    return w - rate * direction, m, v


def descend(w: Number, direction: Number, rate: Number) -> Number:
    return w - rate * direction


class Adam(Optimiser):
    """`momentum` is β₁."""

    MOMENTS, BETA2 = 2, 0.999
    USUAL_RATE = 0.01

    def factors_ahead(self, learning_rates: Array) -> Array:
        return self._factors(learning_rates, self.steps + 1 + np.arange(len(learning_rates)))

    def _factors(self, learning_rates: Array, counts: Array) -> Array:
        """Both averages start at 0, so after `counts` gradients they are still too small, by the last two factors."""
        return np.column_stack([learning_rates, 1 / (1 - self.momentum**counts), 1 / (1 - self.BETA2**counts)])

    def _averaging(self) -> tuple[Scalar, ...]:
        return self.momentum, 1 - self.BETA2, self.factor(1), self.factor(2)

    def _move(self, w: Array, g: Array) -> None:
        scalars = self.norm, self.per_cap, self.factor(0), *self._averaging()
        self.backend.map(_adam, (w, g, *self.moments), (w, *self.moments), *scalars)
