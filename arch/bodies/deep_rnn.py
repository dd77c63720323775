"""The deep RNNs of Pascanu, Gulcehre, Cho and Bengio (2014).

DT(S)-RNN puts a layer between one state and the next, and keeps a shortcut past it for the gradient:

    m(t) = φ(x(t) W₁ + h(t − 1) U₁ + b₁)
    h(t) = φ(x(t) W₂ + h(t − 1) U₂ + b₂ + m(t) V)

DOT(S)-RNN also puts one between the state and the output.
"""

from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import ACTIVATIONS, Number
from seqlab.arch.initialise import orthogonal, uniform
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense


@cache
def _equations(activation: str) -> tuple[Any, ...]:
    """`live` is 0 past a sequence's end, where its state stands still."""
    apply, slope = ACTIVATIONS[activation]

    def state(z: Number, before: Number, live: Number) -> Number:
        return live * apply(z) + (1 - live) * before

    def state_back(dh: Number, dy: Number, h: Number, live: Number) -> tuple[Number, Number]:
        return live * (dh + dy) * slope(h), (1 - live) * (dh + dy)

    return apply, state, lambda dm, m: dm * slope(m), state_back


class DeepTransitionBody(WholeSequenceBody):
    def __init__(
        self, backend: Backend, input_size: int, hidden_size: int, activation: str = "tanh", deep_output: bool = False
    ) -> None:
        super().__init__(backend, hidden_size)
        self.activation = activation
        self.inputs = Dense(backend, input_size, 2 * hidden_size)  # [W₁ W₂] and [b₁ b₂]
        self.U, self.V = Parameter(hidden_size, 2 * hidden_size), Parameter(hidden_size, hidden_size)
        self.output = Dense(backend, hidden_size, hidden_size, "relu") if deep_output else None

    def parameters(self) -> dict[str, Parameter]:
        output = prefixed("output", self.output.parameters()) if self.output else {}
        return self.inputs.parameters() | {"U": self.U, "V": self.V} | output

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        hidden = self.output_size
        for layer in filter(None, (self.inputs, self.output)):
            layer.initialise(rng)
        for matrix in (self.U, self.V):
            matrix.value[...] = uniform(rng, matrix.shape, hidden)
        if init == "orthogonal":  # at first, the shortcut alone carries the state
            self.U.value[:, hidden:], self.V.value[...] = orthogonal(rng, hidden, hidden), 0.1 * self.V.value

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return batch, self.output_size

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        return 8 * steps * batch * self.output_size

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        backend, (steps, batch), hidden = self.backend, layout[:2], self.output_size
        z = self.inputs.forward(x).reshape(steps, batch, -1)
        h, m = self.buffers.get("h", steps + 1, batch, hidden), self.buffers.get("m", steps, batch, hidden)
        live = self.buffers.copy("live", layout.real_steps()[..., None])
        middle, next_state, _, _ = _equations(self.activation)
        self.kept, h[0] = (z, h, m, live), state
        for z_t, before, now, m_t, live_t in zip(z, h, h[1:], m, live):
            backend.matmul(before, self.U.value, z_t, add=True)
            backend.map(middle, (z_t[:, :hidden],), (m_t,))
            backend.matmul(m_t, self.V.value, z_t[:, hidden:], add=True)
            backend.map(next_state, (z_t[:, hidden:], before, live_t), (now,))
        state[...] = h[steps]
        y = h[1:].reshape(-1, hidden)
        return self.output.forward(y) if self.output else y

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        backend, (dz, h, m, live), hidden = self.backend, self.kept, self.output_size
        if self.output:
            d_output, dy = dy, self.buffers.get("d_states", *dy.shape)
            self.output.backward(d_output, dy)
        _, _, middle_back, state_back = _equations(self.activation)
        U_turned, V_turned = self.buffers.copy("U", self.U.value.T), self.buffers.copy("V", self.V.value.T)
        dh, dy = self.buffers.zeros("dh", *m.shape[1:]), dy.reshape(m.shape)
        for dz_t, dy_t, now, m_t, live_t in zip(dz[::-1], dy[::-1], h[::-1], m[::-1], live[::-1]):
            d_middle, d_state = dz_t[:, :hidden], dz_t[:, hidden:]
            backend.map(state_back, (dh, dy_t, now, live_t), (d_state, dh))
            backend.matmul(d_state, V_turned, d_middle)
            backend.map(middle_back, (d_middle, m_t), (d_middle,))
            backend.matmul(dz_t, U_turned, dh, add=True)
        dz_rows = dz.reshape(-1, 2 * hidden)
        backend.matmul(h[:-1].reshape(-1, hidden).T, dz_rows, self.U.gradient)
        backend.matmul(m.reshape(-1, hidden).T, dz_rows[:, hidden:], self.V.gradient)
        self.inputs.backward(dz_rows, dx)
