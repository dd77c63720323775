"""The temporal convolutional network (Bai, Kolter and Koltun, 2018).

    block(x) = relu(x + relu(conv(relu(conv(x)))))

Each convolution is causal, and those of block n skip 2ⁿ steps between taps, so the reach doubles with each block.
"""

import math
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import Number, relu, total
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.weight_norm import WeightNorm


def _relu_of_sum(a: Number, b: Number) -> Number:
    return relu(a + b)


def _relu_back(dy: Number, y: Number) -> Number:
    return dy * (y > 0)


class TCNDesign(NamedTuple):
    kernel: int
    weight_norm: bool
    dropout: float


class CausalConvolution:
    """y(t) = relu(b + Σ x(t − back) W), with one W for each tap, oldest first.

    Rows are time × batch, so each tap reads a plain slice of them.
    """

    def __init__(self, backend: Backend, input_size: int, output_size: int, design: TCNDesign, dilation: int) -> None:
        kernel = design.kernel
        self.backend = backend
        self.buffers = Buffers(backend)
        self.input_size = input_size
        self.kernel = kernel
        self.dilation = dilation
        self.reach = (kernel - 1) * dilation
        self.dense = Dense(backend, kernel * input_size, output_size)  # only for its parameters
        self.weight_norm = WeightNorm(backend, self.dense.W) if design.weight_norm else None

    def parameters(self) -> dict[str, Parameter]:
        return self.dense.parameters() | ({"length": self.weight_norm.length} if self.weight_norm else {})

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.dense.initialise(rng, init)
        if self.weight_norm:
            self.weight_norm.initialise()

    def _taps(self, rows: int, batch: int) -> list[tuple[slice, slice]]:
        """For each tap, its rows of the history and its rows of W."""
        shift = self.dilation * batch
        size = self.input_size
        return [(slice(n * shift, n * shift + rows), slice(n * size, (n + 1) * size)) for n in range(self.kernel)]

    def forward(self, x: Array, past: Array, batch: int) -> Array:
        """`past` (reach × batch, input_size) is what came before x, and moves on."""
        self.W = W = self.weight_norm.forward() if self.weight_norm else self.dense.W.value
        self.history = self.buffers.get("history", len(past) + len(x), self.input_size)
        self.backend.put(past, self.history[: len(past)])
        self.backend.put(x, self.history[len(past) :])
        self.backend.put(self.history[len(x) :], past)
        self.y = self.buffers.get("y", len(x), W.shape[1])
        self.taps = self._taps(len(x), batch)
        for n, (rows, weights) in enumerate(self.taps):
            self.backend.matmul(self.history[rows], W[weights], self.y, add=n > 0)
        self.backend.map(_relu_of_sum, (self.y, self.dense.b.value), (self.y,))
        return self.y

    def backward(self, dy: Array) -> Array:
        """Return the gradient of x. None flows into the past."""
        backend, dz = self.backend, self.y
        backend.map(_relu_back, (dy, self.y), (dz,))
        backend.matmul(self.buffers.ones(len(dz)), dz, self.dense.b.gradient)
        for rows, weights in self.taps:
            backend.matmul(self.history[rows].T, dz, self.dense.W.gradient[weights])
        if self.weight_norm:
            self.weight_norm.backward()
        dx = self.history[-len(dz) :]  # which is no longer needed
        for n, (rows, weights) in enumerate(reversed(self.taps)):
            if (back := self.taps[-1][0].start - rows.start) < len(dz):
                backend.matmul(dz[back:], self.W[weights].T, dx[: len(dz) - back], add=n > 0)
        return dx


class Block:
    def __init__(self, backend: Backend, input_size: int, width: int, design: TCNDesign, dilation: int) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.convolutions = [CausalConvolution(backend, size, width, design, dilation) for size in (input_size, width)]
        self.dropouts = [Dropout(backend, design.dropout) for _ in self.convolutions]
        self.shortcut = Dense(backend, input_size, width) if input_size != width else None
        self.layers: dict[str, CausalConvolution | Dense] = dict(zip(("conv0", "conv1"), self.convolutions))
        if self.shortcut:
            self.layers["shortcut"] = self.shortcut

    def forward(self, x: Array, pasts: list[Array], batch: int, rng: np.random.Generator | None) -> Array:
        branch = x
        for convolution, dropout, past in zip(self.convolutions, self.dropouts, pasts):
            branch = dropout.forward(convolution.forward(branch, past, batch), rng)
        shortcut = self.shortcut.forward(x) if self.shortcut else x
        self.y = self.buffers.get("y", *branch.shape)
        self.backend.map(_relu_of_sum, (shortcut, branch), (self.y,))
        return self.y

    def backward(self, dy: Array) -> Array:
        self.backend.map(_relu_back, (dy, self.y), (dy,))
        dx = dy
        for convolution, dropout in zip(self.convolutions[::-1], self.dropouts[::-1]):
            dx = convolution.backward(dropout.backward(dx))
        if self.shortcut:
            d_shortcut = self.buffers.get("d_shortcut", *dx.shape)
            self.shortcut.backward(dy, d_shortcut)
            dy = d_shortcut
        self.backend.map(total, (dx, dy), (dx,))
        return dx


class TCNBody(WholeSequenceBody):
    """With `output_projection`, a linear layer follows the last ReLU, so that the output can be negative."""

    def __init__(
        self, backend: Backend, input_size: int, width: int, design: TCNDesign, *, layers: int, output_projection: bool
    ) -> None:
        super().__init__(backend, width)
        self.blocks = [
            Block(backend, width if depth else input_size, width, design, dilation=2**depth) for depth in range(layers)
        ]
        self.convolutions = [convolution for block in self.blocks for convolution in block.convolutions]
        self.projection = Dense(backend, width, width) if output_projection else None

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("out", self.projection.parameters()) if self.projection else {}
        for depth, block in enumerate(self.blocks):
            for name, layer in block.layers.items():
                named |= prefixed(f"l{depth}.{name}", layer.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        for block in self.blocks:
            for layer in block.layers.values():
                layer.initialise(rng, init)
        if self.projection:
            self.projection.initialise(rng, init)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        """Every convolution's past, end to end."""
        return (batch * sum(convolution.reach * convolution.input_size for convolution in self.convolutions),)

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        per_token = sum(convolution.input_size + 5 * self.output_size for convolution in self.convolutions)
        return steps * batch * (per_token + 2 * self.output_size) + 3 * self.state_shape(batch)[0]

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        at = 0
        for block in self.blocks:
            pasts = []
            for convolution in block.convolutions:
                shape = convolution.reach * layout.batch, convolution.input_size
                pasts.append(state[at : at + math.prod(shape)].reshape(shape))
                at += math.prod(shape)
            x = block.forward(x, pasts, layout.batch, rng)
        return self.projection.forward(x) if self.projection else x

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        if self.projection:
            d_projected = dy
            dy = self.buffers.get("d_blocks", *dy.shape)
            self.projection.backward(d_projected, dy)
        for block in reversed(self.blocks):
            dy = block.backward(dy)
        if dx is not None:
            self.backend.put(dy, dx)
