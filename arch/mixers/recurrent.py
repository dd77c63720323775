"""A mixer that is one layer of a cell such as the LSTM."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.stack import RecurrentStack
from seqlab.arch.cells import Cell
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.initialise import inits_for
from seqlab.arch.mixers.mixer import Mixer
from seqlab.arch.parameters import Parameter, prefixed


class RecurrentMixer(Mixer):
    def __init__(self, backend: Backend, width: int, design: MixerDesign, cell: Cell) -> None:
        self.design = design
        self.buffers = Buffers(backend)
        self.output_size = self.head_size = design.expansion * width
        self.stack = RecurrentStack(backend, cell, width, self.output_size)
        self.carried = self.stack.state_size

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("cell", self.stack.directions[0].parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.stack.initialise(rng, init if init in inits_for(self.stack.cell) else "uniform", horizon)

    def numbers_held(self, steps: int, batch: int) -> int:
        return steps * batch * self.stack.numbers_per_token()

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.batch = layout.batch
        y = self.buffers.get("y", len(x), self.output_size)
        self.stack.forward(x, layout.lengths, state.reshape(1, layout.batch, -1), y)
        return y

    def backward(self, dy: Array, dx: Array) -> None:
        self.stack.backward(dy, self.buffers.zeros("d_state", *self.stack.state_shape(self.batch)), dx)
