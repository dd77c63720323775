"""From a gradient to new weights: penalties, clipping, and the update."""

from abc import ABC, abstractmethod

from seqlab.arch.backends import Scalar
from seqlab.arch.functions import Number, product, relu, sign, sqrt
from seqlab.arch.parameters import Parameters


def _penalised(g: Number, w: Number, l1: Number, l2: Number) -> Number:
    """The gradient with that of l1 |w| + l2 w² / 2 added."""
    return g + l1 * sign(w) + l2 * w


def _clipped(g: Number, excess: Number) -> Number:
    """Clipping by global norm (Pascanu et al., 2013) caps the length, not the direction. `excess` is norm / cap."""
    return g * (1 / (1 + relu(excess - 1)))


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
        self.parameters, self.backend = parameters, parameters.backend
        self.momentum, self.clip, self.l1, self.l2, self.decay = momentum, clip, l1, l2, decay
        self.moments = [self.backend.zeros(*parameters.values.shape) for _ in range(self.MOMENTS)]
        self.steps = 0

    def step(self, learning_rate: float) -> Scalar:
        """Update the weights, and return the gradient's norm before clipping."""
        w, g, penalised = self.parameters.values, self.parameters.gradients, self.parameters.penalised
        if self.l1 or self.l2:
            self.backend.map(_penalised, (g[:, :penalised], w[:, :penalised]), (g[:, :penalised],), self.l1, self.l2)
        norm = self.backend.norm(g)
        self.steps += 1
        if self.decay:
            self.backend.map(product, (w[:, :penalised],), (w[:, :penalised],), 1 - learning_rate * self.decay)
        self._update(norm * (1 / self.clip if self.clip else 0.0), learning_rate, 1.0)
        self.parameters.keep_within_limits()
        return norm

    @abstractmethod
    def _update(self, excess: Scalar, rate: float, kept: float) -> None: ...


class SGD(Optimiser):
    """Stochastic gradient descent with momentum."""

    USUAL_RATE = 0.1

    @staticmethod
    def equations(w: Number, g: Number, m: Number, *scalars: Number) -> Number:
        excess, rate, kept, momentum = scalars
        m = momentum * m + _clipped(g, excess)
        return kept * w - rate * m, m

    def _update(self, excess: Scalar, rate: float, kept: float) -> None:
        w, g = self.parameters.values, self.parameters.gradients
        self.backend.map(self.equations, (w, g, *self.moments), (w, *self.moments), excess, rate, kept, self.momentum)


class Adam(Optimiser):
    """Adam (Kingma and Ba, 2015), with `momentum` as β₁."""

    MOMENTS, BETA2, EPSILON = 2, 0.999, 1e-8
    USUAL_RATE = 0.01

    @staticmethod
    def equations(w: Number, g: Number, m: Number, v: Number, *scalars: Number) -> Number:
        excess, rate, kept, beta1, v_scale = scalars
        g = _clipped(g, excess)
        m = beta1 * m + (1 - beta1) * g
        v = Adam.BETA2 * v + (1 - Adam.BETA2) * g * g
        return kept * w - rate * m / (sqrt(v * v_scale) + Adam.EPSILON), m, v

    def _update(self, excess: Scalar, rate: float, kept: float) -> None:
        w, g = self.parameters.values, self.parameters.gradients
        # Both averages start at 0, so early ones are too small by these factors.
        m_scale, v_scale = 1 / (1 - self.momentum**self.steps), 1 / (1 - self.BETA2**self.steps)
        scalars = excess, rate * m_scale, kept, self.momentum, v_scale
        self.backend.map(self.equations, (w, g, *self.moments), (w, *self.moments), *scalars)


OPTIMISERS: dict[str, type[Optimiser]] = {"adam": Adam, "sgd": SGD}
