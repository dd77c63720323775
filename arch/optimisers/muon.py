"""Muon (Jordan et al., 2024): a hidden matrix moves by its momentum with every singular value made about 1.

Embeddings, the head and all vectors take Adam's step. A matrix's is scaled to the size of Adam's (Liu et al., 2025),
so that one learning rate serves both.
"""

from seqlab.arch.backends import Array, Buffers
from seqlab.arch.functions import Number, maximum, product
from seqlab.arch.optimisers.adam import Adam, adam_direction, descend
from seqlab.arch.optimisers.optimiser import clipped

A, B, C = 3.4445, -4.775, 2.0315  # x → A x + B x³ + C x⁵ takes any x in (0, 1] near to 1 in a few rounds
ROUNDS = 5
ADAMS_SIZE = 0.2  # the root mean square of a typical step of Adam, at a rate of 1


def _nesterov(g: Number, m: Number, beta: Number) -> Number:
    return (1 - beta) * g + beta * m


def _unit(x: Number, norm: Number) -> Number:
    return x * (1 / maximum(norm, 1e-7))


def _polynomial(gram: Number, gram_squared: Number) -> Number:
    return B * gram + C * gram_squared


def _next_round(x: Number, higher_powers: Number) -> Number:
    return A * x + higher_powers


class Muon(Adam):
    USUAL_RATE = 0.02

    def _allocate(self) -> None:
        self.buffers = Buffers(self.backend)
        self.direction = self.backend.zeros(*self.parameters.values.shape)
        flat = self.parameters.gradients, self.moments[0], self.direction
        hidden = [parameter for parameter in self.parameters.matrices() if parameter.is_hidden]
        self.matrices = [[self.parameters.matrix_in(array, parameter) for array in flat] for parameter in hidden]

    def _move(self, w: Array, g: Array) -> None:
        backend = self.backend
        backend.map(clipped, (g,), (g,), self.norm, self.per_cap)
        backend.map(adam_direction, (g, *self.moments), (self.direction, *self.moments), *self._averaging())
        for gradient, momentum, direction in self.matrices:
            backend.map(_nesterov, (gradient, momentum), (direction,), self.momentum)
            self._orthogonalise(direction)
            backend.map(product, (direction,), (direction,), ADAMS_SIZE * max(direction.shape) ** 0.5)
        backend.map(descend, (w, self.direction), (w,), self.factor(0))

    def _orthogonalise(self, X: Array) -> None:
        """The Newton-Schulz iteration, in place, with products along X's shorter side."""
        backend = self.backend
        side = min(X.shape)
        is_tall = X.shape[0] > X.shape[1]
        gram, squared = self.buffers.get("grams", 2, side, side)
        higher_powers = self.buffers.get("higher powers", *X.shape)
        norm = self.buffers.get("norm", 1, 1)
        backend.norm(X, norm)
        backend.map(_unit, (X,), (X,), norm)
        for _ in range(ROUNDS):
            backend.matmul(X.T if is_tall else X, X if is_tall else X.T, gram)
            backend.matmul(gram, gram, squared)
            backend.map(_polynomial, (gram, squared), (gram,))
            backend.matmul(X if is_tall else gram, gram if is_tall else X, higher_powers)
            backend.map(_next_round, (X, higher_powers), (X,))
