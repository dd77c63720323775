"""The temporal convolutional network (Bai, Kolter and Koltun, 2018), without their weight normalisation.

    block(x) = relu(x + relu(conv(relu(conv(x)))))

Each convolution is causal, and those of block n skip 2ⁿ steps between taps, so the reach doubles with each block.
"""

import math
from typing import Self

import numpy as np
from pydantic import Field

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import Number, relu, total
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface


def _relu_of_sum(a: Number, b: Number) -> Number:
    return relu(a + b)


def _relu_back(dy: Number, y: Number) -> Number:
    return dy * (y > 0)


class CausalConvolution:
    """y(t) = relu(b + Σ x(t − back) W), with one W for each tap, oldest first.

    Rows are time × batch, so each tap reads a plain slice of them.
    """

    def __init__(self, backend: Backend, input_size: int, output_size: int, kernel: int, dilation: int) -> None:
        self.backend, self.buffers, self.input_size = backend, Buffers(backend), input_size
        self.kernel, self.dilation, self.reach = kernel, dilation, (kernel - 1) * dilation
        self.dense = Dense(backend, kernel * input_size, output_size)  # only for its parameters

    def _taps(self, rows: int, batch: int) -> list[tuple[slice, slice]]:
        """For each tap, its rows of the history and its rows of W."""
        shift, size = self.dilation * batch, self.input_size
        return [(slice(n * shift, n * shift + rows), slice(n * size, (n + 1) * size)) for n in range(self.kernel)]

    def forward(self, x: Array, past: Array, batch: int) -> Array:
        """`past` (reach × batch, input_size) is what came before x, and moves on."""
        W, b = self.dense.W.value, self.dense.b.value
        self.history = self.buffers.get("history", len(past) + len(x), self.input_size)
        self.history[: len(past)], self.history[len(past) :] = past, x
        past[...] = self.history[len(x) :]
        self.y, self.taps = self.buffers.get("y", len(x), W.shape[1]), self._taps(len(x), batch)
        for n, (rows, weights) in enumerate(self.taps):
            self.backend.matmul(self.history[rows], W[weights], self.y, add=n > 0)
        self.backend.map(_relu_of_sum, (self.y, b), (self.y,))
        return self.y

    def backward(self, dy: Array) -> Array:
        """Return the gradient of x. None flows into the past."""
        backend, W, dz = self.backend, self.dense.W, self.y
        backend.map(_relu_back, (dy, self.y), (dz,))
        backend.matmul(self.buffers.ones(len(dz)), dz, self.dense.b.gradient)
        for rows, weights in self.taps:
            backend.matmul(self.history[rows].T, dz, W.gradient[weights])
        dx = self.history[-len(dz) :]  # which is no longer needed
        for n, (rows, weights) in enumerate(reversed(self.taps)):
            if (back := self.taps[-1][0].start - rows.start) < len(dz):
                backend.matmul(dz[back:], W.value[weights].T, dx[: len(dz) - back], add=n > 0)
        return dx


class Block:
    def __init__(self, backend: Backend, input_size: int, width: int, *, kernel: int, dilation: int, dropout: float):
        self.backend, self.buffers = backend, Buffers(backend)
        self.convolutions = [
            CausalConvolution(backend, size, width, kernel=kernel, dilation=dilation) for size in (input_size, width)
        ]
        self.dropouts = [Dropout(backend, dropout) for _ in self.convolutions]
        self.layers = {f"conv{n}": convolution.dense for n, convolution in enumerate(self.convolutions)}
        if input_size != width:
            self.layers["shortcut"] = Dense(backend, input_size, width)

    def forward(self, x: Array, pasts: list[Array], batch: int, rng: np.random.Generator | None) -> Array:
        branch = x
        for convolution, dropout, past in zip(self.convolutions, self.dropouts, pasts):
            branch = dropout.forward(convolution.forward(branch, past, batch), rng)
        shortcut = self.layers["shortcut"].forward(x) if "shortcut" in self.layers else x
        self.y = self.buffers.get("y", *branch.shape)
        self.backend.map(_relu_of_sum, (shortcut, branch), (self.y,))
        return self.y

    def backward(self, dy: Array) -> Array:
        self.backend.map(_relu_back, (dy, self.y), (dy,))
        dx = dy
        for convolution, dropout in zip(self.convolutions[::-1], self.dropouts[::-1]):
            dx = convolution.backward(dropout.backward(dx))
        if "shortcut" in self.layers:
            d_shortcut = self.buffers.get("d_shortcut", *dx.shape)
            self.layers["shortcut"].backward(dy, d_shortcut)
            dy = d_shortcut
        self.backend.map(total, (dx, dy), (dx,))
        return dx


class TCNBody(WholeSequenceBody):
    def __init__(self, backend: Backend, input_size: int, width: int, *, layers: int, kernel: int, dropout: float):
        super().__init__(backend, width)
        self.blocks = [
            Block(backend, width if depth else input_size, width, kernel=kernel, dilation=2**depth, dropout=dropout)
            for depth in range(layers)
        ]
        self.convolutions = [convolution for block in self.blocks for convolution in block.convolutions]

    def parameters(self) -> dict[str, Parameter]:
        named: dict[str, Parameter] = {}
        for depth, block in enumerate(self.blocks):
            for name, layer in block.layers.items():
                named |= prefixed(f"l{depth}.{name}", layer.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        for block in self.blocks:
            for layer in block.layers.values():
                layer.initialise(rng, init)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        """Every convolution's past, end to end."""
        return (batch * sum(convolution.reach * convolution.input_size for convolution in self.convolutions),)

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        per_token = sum(convolution.input_size + 5 * self.output_size for convolution in self.convolutions)
        return steps * batch * per_token + 3 * self.state_shape(batch)[0]

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        at = 0
        for block in self.blocks:
            pasts = []
            for convolution in block.convolutions:
                shape = convolution.reach * layout.batch, convolution.input_size
                pasts.append(state[at : at + math.prod(shape)].reshape(shape))
                at += math.prod(shape)
            x = block.forward(x, pasts, layout.batch, rng)
        return x

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        for block in reversed(self.blocks):
            dy = block.backward(dy)
        if dx is not None:
            dx[...] = dy


class TCN(NetworkArchitecture):
    name = "tcn"
    label = "TCN"
    summary = "temporal convolutional network: dilated causal convolutions in residual blocks"
    suggested = {"text": {"learning_rate": 0.01}, "word": {"learning_rate": 0.003}}

    layers: int | None = Field(
        None, ge=1, le=24, description="blocks; by default, the fewest that see the whole length"
    )
    kernel: int = Field(3, ge=2, le=1000, description="taps of a convolution")

    def completed(self, task: Task) -> Self:
        if self.layers:
            return super().completed(task)
        steps = task.batch_shapes(1)[0][0]  # n blocks see 1 + 2 (kernel − 1) (2ⁿ − 1) steps
        layers = max(1, math.ceil(math.log2(1 + (steps - 1) / (2 * (self.kernel - 1)))))
        return self.but(layers=layers).completed(task)

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> TCNBody:
        assert self.layers
        return TCNBody(backend, input_size, self.width, layers=self.layers, kernel=self.kernel, dropout=self.dropout)
