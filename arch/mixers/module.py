"""A mixer that is a whole body, such as a PyTorch module."""

import math
from collections.abc import Mapping

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.mixers.mixer import Mixer
from seqlab.arch.parameters import Parameter, prefixed


class ModuleMixer(Mixer):
    def __init__(self, design: MixerDesign, body: WholeSequenceBody) -> None:
        self.design, self.body = design, body
        self.output_size = self.head_size = body.output_size
        self.carried = math.prod(body.state_shape(1))

    @property
    def carries_its_past(self) -> bool:
        return False

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("module", self.body.parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.body.initialise(rng, init, horizon)

    def statistics(self) -> dict[str, Array]:
        return self.body.statistics()

    def set_statistics(self, statistics: Mapping[str, Array]) -> None:
        self.body.set_statistics(statistics)

    def repeats_after(self, layout: Layout) -> int | None:
        return self.body.repeats_after(layout)

    def bytes_outside(self) -> int:
        return self.body.bytes_outside()

    def numbers_held(self, steps: int, batch: int) -> int:
        return self.body.numbers_held(steps, batch, steps * batch)

    def state_size(self, steps: int) -> int | None:
        return self.body.state_size(steps)

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        return self.body.every_step(x, layout, state.reshape(self.body.state_shape(layout.batch)), rng)

    def backward(self, dy: Array, dx: Array) -> None:
        self.body.every_step_back(dy, dx)
