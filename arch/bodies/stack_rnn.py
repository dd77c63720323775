"""The Stack-RNN (Joulin and Mikolov, 2015): an Elman network that reads the top of a stack of vectors.

    h(t) = φ(x(t) W + b + [h(t − 1), top] U)
    push, stay, pop = softmax(h(t) A),  value = h(t) D
    stack(t)[i] = push × stack[i − 1] + stay × stack[i] + pop × stack[i + 1],  with the value above the top

A row of the tape is the value, then the stack from its top, then one empty place. So each action is a plain slice.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seqlab.arch.backends import Array, Backend
from seqlab.arch.backends.step_calls import Map, Matmul, StepCall
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import ACTIVATIONS, Number, exp, identity, maximum, product, total
from seqlab.arch.initialise import orthogonal, uniform
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense

PLACE, ACTIONS = 8, 3  # numbers in a place of the stack; push, stay and pop
STEPS_AT_ONCE = 32  # where there is no way back, and so no need for a whole tape


def _softmax(*scores: Number) -> tuple[Number, ...]:
    largest = maximum(maximum(scores[0], scores[1]), scores[2])
    powers = [exp(score - largest) for score in scores]
    return tuple(power / sum(powers) for power in powers)


def _softmax_back(*operands: Number) -> tuple[Number, ...]:
    p, dp = operands[:ACTIONS], operands[ACTIONS:]
    mean = sum(map(product, p, dp))
    return tuple(share * (d - mean) for share, d in zip(p, dp))


def _mixed(above: Number, same: Number, below: Number, push: Number, stay: Number, pop: Number) -> Number:
    return push * above + stay * same + pop * below


def _against_each(d: Number, above: Number, same: Number, below: Number) -> tuple[Number, ...]:
    return d * above, d * same, d * below


@cache
def _back_through(activation: str) -> Callable[..., Any]:
    return lambda dh, dy, h: (dh + dy) * ACTIVATIONS[activation].slope(h)


@cache
def _through(activation: str) -> Callable[..., Any]:
    return lambda z: ACTIVATIONS[activation].apply(z)


def _columns(matrix: Array) -> list[Array]:
    return [matrix[..., n : n + 1] for n in range(ACTIONS)]


def _shifts(rows: Array) -> list[Array]:
    """For each place of the stack: the one above, itself, and the one below."""
    return [rows[..., : -2 * PLACE], rows[..., PLACE:-PLACE], rows[..., 2 * PLACE :]]


class StackRNNBody(WholeSequenceBody):
    def __init__(self, backend: Backend, input_size: int, hidden_size: int, activation: str, depth: int) -> None:
        super().__init__(backend, hidden_size)
        self.activation, self.depth = activation, depth
        self.inputs = Dense(backend, input_size, hidden_size)
        self.U = Parameter(hidden_size + PLACE, hidden_size)
        self.control = Dense(backend, hidden_size, ACTIONS + PLACE)  # [A D], only for its parameters

    def parameters(self) -> dict[str, Parameter]:
        return self.inputs.parameters() | {"U": self.U} | prefixed("control", self.control.parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        hidden = self.output_size
        self.inputs.initialise(rng)
        self.control.initialise(rng)
        self.U.value[:hidden] = (
            orthogonal(rng, hidden, hidden) if init == "orthogonal" else uniform(rng, (hidden, hidden), hidden)
        )
        if init == "identity":
            self.U.value[:hidden] = np.eye(hidden)
        self.U.value[hidden:] = uniform(rng, (PLACE, hidden), PLACE)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return batch, self.output_size + self.depth * PLACE

    def state_size(self, steps: int) -> int:
        return self.output_size + min(self.depth, steps) * PLACE

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        return (steps + 4) * batch * (4 * self.output_size + (self.depth + 6) * PLACE)

    def repeats_after(self, layout: Layout) -> int:
        return self.depth

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        steps, batch = layout[:2]
        hidden = self.output_size
        self.z = self.inputs.forward(x).reshape(steps, batch, hidden)
        self.h = self.buffers.get("h", steps + 1, batch, hidden)
        self.backend.put(state[:, :hidden], self.h[0])
        span = steps if layout.learning else STEPS_AT_ONCE
        for start in range(0, steps, span):
            stop = min(start + span, steps)
            depth = min(self.depth, layout.read + stop)  # no deeper can anything have been pushed
            self._run(self.z[start:stop], self.h[start : stop + 1], state[:, hidden : hidden + depth * PLACE])
        self.backend.put(self.h[steps], state[:, :hidden])
        return self.h[1:].reshape(-1, hidden)

    def _run(self, z: Array, h: Array, stack: Array) -> None:
        steps, batch, hidden = z.shape
        U = self.U.value
        A, b = (self.control.W.value, self.control.b.value)
        self.tape = tape = self.buffers.get("tape", steps + 1, batch, stack.shape[1] + 2 * PLACE)
        self.controls = controls = self.buffers.get("controls", steps, batch, ACTIONS + PLACE)
        self.backend.put(stack, tape[0, :, PLACE:-PLACE])
        self.backend.clear(tape.reshape(-1, tape.shape[2])[:, -PLACE:])
        calls: list[StepCall] = [
            Matmul(h, U[:hidden], z, add=True),
            Matmul(tape[..., PLACE : 2 * PLACE], U[hidden:], z, add=True),
            Map(_through(self.activation), [z], [h[1:]]),
            Matmul(h[1:], A, controls),
            Map(total, [controls, b], [controls]),
            Map(_softmax, _columns(controls), _columns(controls)),
            Map(identity, [controls[..., ACTIONS:]], [tape[..., :PLACE]]),
            Map(_mixed, [*_shifts(tape), *_columns(controls)], [tape[1:, :, PLACE:-PLACE]]),
        ]
        self.backend.repeat(range(steps), calls)
        self.backend.put(tape[steps, :, PLACE:-PLACE], stack)

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        steps, batch, hidden = self.z.shape
        dz = self.z
        tape = self.tape
        buffers = self.buffers
        U_transposed = buffers.copy("U", self.U.value.T)
        A_transposed = buffers.copy("A", self.control.W.value.T)
        d_padded = buffers.zeros("d_stack", *tape.shape[1:])
        d_before = buffers.get("d_before", batch, tape.shape[2] - 2 * PLACE)
        d_stack = d_padded[:, PLACE:-PLACE]
        dh = buffers.zeros("dh", batch, hidden)
        actions = _columns(self.controls)
        d_controls = buffers.get("d_controls", *self.controls.shape)
        calls: list[StepCall] = [
            Map(_against_each, [d_stack, *_shifts(tape)], _columns(d_controls), row_sums=True),
            Map(_softmax_back, [*actions, *_columns(d_controls)], _columns(d_controls)),
            Map(product, [d_stack[:, :PLACE], actions[0]], [d_controls[..., ACTIONS:]]),
            Map(_mixed, [*_shifts(d_padded)[::-1], *actions], [d_before]),
            Map(identity, [d_before], [d_stack]),
            Matmul(d_controls, A_transposed, dh, add=True),
            Map(_back_through(self.activation), [dh, dy.reshape(dz.shape), self.h[1:]], [dz]),
            Matmul(dz, U_transposed[:, :hidden], dh),
            Matmul(dz, U_transposed[:, hidden:], d_stack[:, :PLACE], add=True),
        ]
        self.backend.repeat(range(steps - 1, -1, -1), calls)
        h = self.h.reshape(-1, hidden)
        rows = dz.reshape(-1, hidden)
        tokens = steps * batch
        self.backend.matmul(h[:tokens].T, rows, self.U.gradient[:hidden])
        self.backend.matmul(tape.reshape(len(h), -1)[:tokens, PLACE : 2 * PLACE].T, rows, self.U.gradient[hidden:])
        self.control.x = h[batch:]
        self.control.backward(d_controls.reshape(tokens, -1), None)
        self.inputs.backward(rows, dx)
