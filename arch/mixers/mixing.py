"""A mixer with what its design puts around it: convolution → mixer → norm → skip → gate → projection."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.design import OUTPUT_GATE
from seqlab.arch.mixers.mixer import Mixer, dense_init, pieces
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.output_gate import OutputGate
from seqlab.arch.parts.output_norm import OutputNorm
from seqlab.arch.parts.short_convolution import ShortConvolution
from seqlab.arch.parts.skip import Skip


class Mixing:
    def __init__(self, backend: Backend, width: int, mixer: Mixer, scratch: Buffers, *, bias: bool) -> None:
        self.backend, self.mixer, self.scratch = backend, mixer, scratch
        design, inner = mixer.design, mixer.output_size
        self.convolution = self.gate = None
        if design.convolution and not mixer.convolves:
            self.convolution = ShortConvolution(backend, width, design.convolution, design.convolution_bias)
        if design.output_gate != "none":
            rank = design.rank_at(width) if OUTPUT_GATE in design.low_rank else None
            self.gate = OutputGate(backend, width, inner, design.output_gate, rank=rank, bias=bias or bool(rank))
        norm = None if design.norm == "none" else OutputNorm(backend, design.norm, inner, mixer.head_size)
        self.norm_before_gate = None if design.norm == "gated" else norm
        self.norm_after_gate = norm if design.norm == "gated" else None
        self.skip = Skip(backend, inner) if design.up_projection else None
        self.output = Dense(backend, inner, width, bias=bias)
        parts = {"convolution": self.convolution, "gate": self.gate, "output_norm": norm, "skip": self.skip}
        self.parts = {name: part for name, part in parts.items() if part}
        self.past = self.convolution.state_size if self.convolution else 0
        self.carried = self.past + mixer.carried

    def parameters(self) -> dict[str, Parameter]:
        named = self.mixer.parameters() | prefixed("out", self.output.parameters())
        for name, part in self.parts.items():
            named |= prefixed(name, part.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None, output_scale: float) -> None:
        self.mixer.initialise(rng, init, horizon)
        self.output.initialise(rng, dense_init(init), output_scale)
        for part in self.parts.values():
            part.initialise(rng, dense_init(init))

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        past, mixer_state = pieces(state, (self.past, self.mixer.carried), layout.batch)
        if self.gate:
            self.gate.open(x)
        if self.convolution:
            self.backend.put(x, self.convolution.room(len(x), layout.batch))
            x = self.convolution.forward(past)
        y = self.mixer.forward(x, layout, mixer_state, rng)
        if self.norm_before_gate:
            y = self.norm_before_gate.forward(y)
        if self.skip and self.mixer.skip is not None:
            self.skip.forward(y, self.mixer.skip)
        if self.gate:
            y = self.gate.forward(y)
        if self.norm_after_gate:
            y = self.norm_after_gate.forward(y)
        return self.output.forward(y, out=self.scratch.get("branch", *x.shape))

    def backward(self, dy: Array, dx: Array) -> None:
        d_mixed = self.scratch.get("wide", len(dy), self.mixer.output_size)
        self.output.backward(dy, d_mixed)
        if self.norm_after_gate:
            self.norm_after_gate.backward(d_mixed)
        if self.gate:
            self.gate.backward(d_mixed)
        if self.skip:
            self.mixer.d_skip = self.skip.backward(d_mixed)
        if self.norm_before_gate:
            self.norm_before_gate.backward(d_mixed)
        self.mixer.backward(d_mixed, dx)
        if self.convolution:
            self.backend.put(self.convolution.backward(dx), dx)
        if self.gate:
            self.gate.open_back(dx)
