"""A fully connected layer: y = φ(x W + b)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.checks import known, positive
from seqlab.arch.functions import ACTIVATIONS, Number
from seqlab.arch.initialise import check_init, orthogonal, uniform
from seqlab.arch.parameters import Parameter
from seqlab.errors import InputError


@cache
def _equations(activation: str | None) -> tuple[Callable[..., Number], Callable[..., Number] | None]:
    if activation is None:
        return lambda a, b: a + b, None
    apply, slope = ACTIVATIONS[activation]
    return lambda a, b: apply(a + b), lambda dy, y: dy * slope(y)


class Dense:
    """With `tied`, another layer's (outputs, inputs) parameter, W is its transpose (Press and Wolf, 2017).

    A layer without a `bias` has no activation either.
    """

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        output_size: int,
        activation: str | None = None,
        tied: Parameter | None = None,
        bias: bool = True,
    ) -> None:
        positive(input_size=input_size, output_size=output_size)
        if tied and tied.shape != (output_size, input_size):
            raise InputError(
                f"tied weights need an embedding of size {input_size}, like the last layer, not {tied.shape[1]}"
            )
        self.backend = backend
        self.buffers = Buffers(backend)
        self.tied = tied
        self.activation = activation and known(activation, ACTIVATIONS, "activation")
        self.W = Parameter(input_size, output_size)
        self.b = Parameter(1, output_size if bias else 0, is_bias=True)

    def parameters(self) -> dict[str, Parameter]:
        named = {} if self.tied else {"W": self.W}
        return named | {"b": self.b} if self.b.size else named

    @property
    def weights(self) -> Array:
        return self.tied.value.T if self.tied else self.W.value

    @property
    def activate(self) -> Callable[..., Number]:
        return _equations(self.activation)[0]

    def initialise(self, rng: np.random.Generator, init: str = "uniform", scale: float = 1.0) -> None:
        check_init(init, None)
        shape = self.W.shape
        if not self.tied:
            self.W.value[...] = orthogonal(rng, *shape) if init == "orthogonal" else uniform(rng, shape, fan=shape[0])
            self.W.value *= scale
        if self.b.size:
            self.b.value[...] = 0

    def forward(self, x: Array, out: Array | None = None) -> Array:
        """(rows, inputs) → (rows, outputs), in `out` or in a buffer of its own."""
        self.x = x
        self.y = self.buffers.get("y", len(x), self.W.shape[1]) if out is None else out
        if self.b.size:
            self.backend.matmul_then(self.activate, x, self.weights, self.b.value, self.y)  # y = φ(x W + b)
        else:
            self.backend.matmul(x, self.weights, self.y)
        return self.y

    def backward(self, dy: Array, dx: Array | None, add: bool = False, add_dx: bool = False) -> None:
        """Write the parameters' gradients and `dx`, or add to them. `dy` is overwritten."""
        if deactivate := _equations(self.activation)[1]:
            self.backend.map(deactivate, (dy, self.y), (dy,))  # back through φ
        self._weight_gradient(dy, add)  # dW = xᵀ dy
        if self.b.size:
            self.backend.matmul(self.buffers.ones(len(dy)), dy, self.b.gradient, add)  # db = the sum of dy's rows
        if dx is not None:
            self.backend.matmul(dy, self.weights.T, dx, add_dx)  # dx = dy Wᵀ

    def _weight_gradient(self, dy: Array, add: bool) -> None:
        if self.tied:
            self.backend.matmul(dy.T, self.x, self.tied.gradient, add)
        else:
            self.backend.matmul(self.x.T, dy, self.W.gradient, add)
