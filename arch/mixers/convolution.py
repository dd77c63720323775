"""A mixer that is a projection and a causal convolution of each channel."""

import numpy as np

from seqlab.arch.backends import Array, Backend
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.matrix import MixerDesign
from seqlab.arch.mixers.mixer import Mixer, dense_init
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.short_convolution import ShortConvolution


class ConvolutionMixer(Mixer):
    """With no taps, it is the projection alone."""

    convolves = True

    def __init__(self, backend: Backend, width: int, design: MixerDesign, size: int | None = None) -> None:
        self.design, self.output_size, self.head_size = design, size or width, size or width
        self.dense = Dense(backend, width, self.output_size)
        self.convolution = (
            ShortConvolution(backend, self.output_size, design.convolution) if design.convolution else None
        )
        self.carried = self.convolution.state_size if self.convolution else 0

    def parameters(self) -> dict[str, Parameter]:
        taps = prefixed("taps", self.convolution.parameters()) if self.convolution else {}
        return prefixed("projection", self.dense.parameters()) | taps

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.dense.initialise(rng, dense_init(init))
        if self.convolution:
            self.convolution.initialise(rng, init)

    def numbers_held(self, steps: int, batch: int) -> int:
        return 2 * batch * (steps * self.output_size + self.carried)

    def forward(self, x: Array, layout: Layout, state: Array) -> Array:
        if not self.convolution:
            return self.dense.forward(x)
        self.dense.forward(x, out=self.convolution.room(len(x), layout.batch))
        return self.convolution.forward(state)

    def backward(self, dy: Array, dx: Array) -> None:
        self.dense.backward(self.convolution.backward(dy) if self.convolution else dy, dx)
