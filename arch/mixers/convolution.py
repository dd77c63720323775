"""A mixer that is a projection and a causal convolution of each channel."""

import numpy as np

from seqlab.arch.backends import Array, Backend
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.functions import total
from seqlab.arch.mixers.mixer import Mixer, dense_init
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.short_convolution import ShortConvolution


class ConvolutionMixer(Mixer):
    """With no taps, it is the projection alone."""

    convolves = True

    def __init__(self, backend: Backend, width: int, design: MixerDesign, *, bias: bool, size: int = 0) -> None:
        self.backend, self.design = backend, design
        self.output_size = self.head_size = size or design.expansion * width
        self.dense = Dense(backend, width, self.output_size, bias=bias)
        self.convolution = None
        if design.convolution:
            self.convolution = ShortConvolution(backend, self.output_size, design.convolution, design.convolution_bias)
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

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        if not self.convolution:
            return self.dense.forward(x)
        self.dense.forward(x, out=self.convolution.room(len(x), layout.batch))
        return self.convolution.forward(state)

    def backward(self, dy: Array, dx: Array, d_projected: Array | None = None) -> None:
        """`d_projected` is a gradient that reaches the projection by another way than the convolution."""
        if self.convolution:
            dy = self.convolution.backward(dy)
        if d_projected is not None:
            self.backend.map(total, (dy, d_projected), (dy,))
        self.dense.backward(dy, dx)
