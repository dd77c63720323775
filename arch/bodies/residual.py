"""A stack of residual blocks. Each adds to its input twice: x += mixer(norm(x)), then x += FFNN(norm(x))."""

from collections.abc import Sequence

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import total
from seqlab.arch.mixers.mixer import Mixer, dense_init, pieces
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.feed_forward import FeedForward
from seqlab.arch.parts.norm import LayerNorm, RMSNorm
from seqlab.arch.parts.output_gate import OutputGate
from seqlab.arch.parts.positions import waves
from seqlab.arch.parts.short_convolution import ShortConvolution

WIDENING = 4  # of the FFNN's hidden layer


class Mixing:
    """A mixer with what its design puts around it: convolution → mixer → norm and gate → projection."""

    def __init__(self, backend: Backend, width: int, mixer: Mixer, scratch: Buffers) -> None:
        self.mixer, self.scratch, design, inner = mixer, scratch, mixer.design, mixer.output_size
        taps = 0 if mixer.convolves else design.convolution
        self.convolution = ShortConvolution(backend, width, taps) if taps else None
        self.gate = OutputGate(backend, width, inner, design.gate) if design.gate != "none" else None
        norm = RMSNorm(backend, mixer.head_size if design.norm == "head" else inner) if design.norm != "none" else None
        self.after = [part for part in ((norm, self.gate) if design.norm == "head" else (self.gate, norm)) if part]
        self.output = Dense(backend, inner, width)
        parts = {"out": self.output, "convolution": self.convolution, "gate": self.gate, "output_norm": norm}
        self.parts = {name: part for name, part in parts.items() if part}
        self.past = self.convolution.state_size if self.convolution else 0
        self.carried = self.past + mixer.carried

    def parameters(self) -> dict[str, Parameter]:
        named = self.mixer.parameters()
        for name, part in self.parts.items():
            named |= prefixed(name, part.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.mixer.initialise(rng, init, horizon)
        for part in self.parts.values():
            part.initialise(rng, dense_init(init))

    def forward(self, x: Array, layout: Layout, state: Array) -> Array:
        past, own = pieces(state, (self.past, self.mixer.carried), layout.batch)
        if self.gate:
            self.gate.open(x)
        if self.convolution:
            self.convolution.room(len(x), layout.batch)[...] = x
            x = self.convolution.forward(past)
        y = self.mixer.forward(x, layout, own)
        for part in self.after:
            y = part.forward(y)
        return self.output.forward(y, out=self.scratch.get("branch", *x.shape))

    def backward(self, dy: Array, dx: Array) -> None:
        d_mixed = self.scratch.get("d_wide", len(dy), self.mixer.output_size)
        self.output.backward(dy, d_mixed)
        for part in reversed(self.after):
            part.backward(d_mixed)
        self.mixer.backward(d_mixed, dx)
        if self.convolution:
            dx[...] = self.convolution.backward(dx)
        if self.gate:
            self.gate.open_back(dx)


class Block:
    def __init__(self, backend: Backend, width: int, mixing: Mixing, widening: int, dropout: float) -> None:
        """Without `widening` there is no FFNN, as in Mamba's paper."""
        self.backend, self.mixing, self.scratch = backend, mixing, mixing.scratch
        self.ffnn = FeedForward(backend, width, widening * width, self.scratch) if widening else None
        self.norms = [LayerNorm(backend, width, self.scratch) for _ in range(2 if widening else 1)]
        self.dropouts = [Dropout(backend, dropout) for _ in self.norms]

    def parameters(self) -> dict[str, Parameter]:
        named = self.mixing.parameters() | (self.ffnn.parameters() if self.ffnn else {})
        for n, norm in enumerate(self.norms):
            named |= prefixed(f"norm{n}", norm.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.mixing.initialise(rng, init, horizon)
        if self.ffnn:
            self.ffnn.initialise(rng, dense_init(init))
        for norm in self.norms:
            norm.initialise(rng)

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> None:
        mixed = self.mixing.forward(self.norms[0].forward(x), layout, state)
        self.backend.map(total, (x, self.dropouts[0].forward(mixed, rng)), (x,))
        if self.ffnn:
            worked_out = self.ffnn.forward(self.norms[1].forward(x), self.scratch.get("branch", *x.shape))
            self.backend.map(total, (x, self.dropouts[1].forward(worked_out, rng)), (x,))

    def backward(self, dx: Array) -> None:
        """The sums leave `dx` a straight way down; each branch adds to it."""
        d_normed = self.scratch.get("branch", *dx.shape)
        if self.ffnn:
            self.norms[1].restore_output()
            self.ffnn.backward(self.dropouts[1].backward(dx), d_normed)
            self.norms[1].backward(d_normed, dx)
        self.norms[0].restore_output()
        self.mixing.backward(self.dropouts[0].backward(dx), d_normed)
        self.norms[0].backward(d_normed, dx)


class ResidualBody(WholeSequenceBody):
    """A block for each mixer. With `waves`, sinusoidal positions are added; on a stream they repeat every `period`."""

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        width: int,
        mixers: Sequence[Mixer],
        *,
        widening: int = WIDENING,
        dropout: float = 0.0,
        waves: bool = False,
        period: int | None = None,
    ) -> None:
        super().__init__(backend, width)
        self.waves, self.period, self.widening, scratch = waves, period, widening, Buffers(backend)
        self.projection, self.norm = Dense(backend, input_size, width), LayerNorm(backend, width)
        self.mixings = [Mixing(backend, width, mixer, scratch) for mixer in mixers]
        self.blocks = [Block(backend, width, mixing, widening, dropout) for mixing in self.mixings]

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("in", self.projection.parameters()) | prefixed("norm", self.norm.parameters())
        for depth, block in enumerate(self.blocks):
            named |= prefixed(f"l{depth}", block.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.projection.initialise(rng, dense_init(init))
        for block in self.blocks:
            block.initialise(rng, init, horizon)
        self.norm.initialise(rng)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        """Every block's state, end to end."""
        return (batch * sum(mixing.carried for mixing in self.mixings),)

    def state_size(self, steps: int) -> int:
        return sum(mixing.past + mixing.mixer.state_size(steps) for mixing in self.mixings)

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        width, mixers = self.output_size, [mixing.mixer for mixing in self.mixings]
        per_token = sum((12 + self.widening) * width + 3 * mixer.output_size for mixer in mixers)
        per_token += (7 + max(2, self.widening)) * width
        return steps * batch * per_token + sum(mixer.numbers_held(steps, batch) for mixer in mixers)

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        stream = self.projection.forward(x)
        if self.waves:
            self._add_positions(stream, layout)
        for block, own in zip(self.blocks, pieces(state, [mixing.carried for mixing in self.mixings], layout.batch)):
            block.forward(stream, layout, own, rng)
        return stream

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        return self.norm.forward(super().forward(x, layout, state, rng))

    def backward(self, d_features: Array, dx: Array | None) -> None:
        self.norm.backward(d_features, d_stream := self.buffers.zeros("d_stream", *d_features.shape))
        super().backward(d_stream, dx)

    def _add_positions(self, stream: Array, layout: Layout) -> None:
        steps, placed = np.arange(layout.steps), self.blocks[0].scratch.get("branch", *stream.shape)
        table = waves((layout.read + steps) % (self.period or layout.steps), self.output_size)
        self.backend.gather(self.buffers.copy("table", table), steps.repeat(layout.batch), placed)
        self.backend.map(total, (stream, placed), (stream,))

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        for block in reversed(self.blocks):
            block.backward(dy)
        self.projection.backward(dy, dx)
