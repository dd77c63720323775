"""A stack of residual blocks. Each adds to its input twice: x += mixer(norm(x)), then x += FFNN(norm(x))."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.functions import total
from seqlab.arch.initialise import uniform
from seqlab.arch.mixers.mixer import Mixer, dense_init, pieces
from seqlab.arch.mixers.mixing import Mixing
from seqlab.arch.parameters import Parameter, prefixed, unprefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.feed_forward import FeedForward
from seqlab.arch.parts.norm import Norm
from seqlab.arch.parts.positions import Waves

BLOCK_NORMS = ("rms", "layer")


class BlockDesign(NamedTuple):
    """What all the blocks have in common."""

    norm: str
    feed_forward: str
    biases: bool
    dropout: float

    def new_norm(self, backend: Backend, width: int) -> Norm:
        return Norm(backend, width, centred=self.norm == "layer", bias=self.norm == "layer")


class Block:
    def __init__(self, backend: Backend, width: int, mixer: Mixer, design: BlockDesign, scratch: Buffers) -> None:
        self.backend, self.scratch = backend, scratch
        self.mixing = Mixing(backend, width, mixer, scratch, bias=design.biases)
        self.ffnn = None
        if widening := mixer.design.widening:
            self.ffnn = FeedForward(
                backend, width, scratch, kind=design.feed_forward, widening=widening, bias=design.biases
            )
        self.norms = [design.new_norm(backend, width) for _ in range(2 if self.ffnn else 1)]
        self.dropouts = [Dropout(backend, design.dropout) for _ in self.norms]

    def parameters(self) -> dict[str, Parameter]:
        named = self.mixing.parameters() | (self.ffnn.parameters() if self.ffnn else {})
        for n, norm in enumerate(self.norms):
            named |= prefixed(f"norm{n}", norm.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None, output_scale: float) -> None:
        self.mixing.initialise(rng, init, horizon, output_scale)
        if self.ffnn:
            self.ffnn.initialise(rng, dense_init(init), output_scale)
        for norm in self.norms:
            norm.initialise()

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> None:
        normed = self.scratch.get("normed", *x.shape)
        mixed = self.mixing.forward(self.norms[0].forward(x, normed), layout, state, rng)
        self.backend.map(total, (x, self.dropouts[0].forward(mixed, rng)), (x,))
        if self.ffnn:
            worked_out = self.ffnn.forward(self.norms[1].forward(x, normed), self.scratch.get("branch", *x.shape))
            self.backend.map(total, (x, self.dropouts[1].forward(worked_out, rng)), (x,))

    def backward(self, dx: Array) -> None:
        """The sums leave `dx` a straight way down; each branch adds to it."""
        d_normed = self.scratch.get("branch", *dx.shape)
        if self.ffnn:
            self.norms[1].restore_output()
            self.ffnn.backward(self.dropouts[1].backward(dx), d_normed)
            self.norms[1].backward(d_normed, dx, add=True)
        self.norms[0].restore_output()
        self.mixing.backward(self.dropouts[0].backward(dx), d_normed)
        self.norms[0].backward(d_normed, dx, add=True)


class ResidualBody(WholeSequenceBody):
    """A block for each mixer. Sinusoidal positions repeat every `period` steps of a stream."""

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        width: int,
        mixers: Sequence[Mixer],
        design: BlockDesign,
        *,
        input_projection: bool,
        period: int | None = None,
    ) -> None:
        super().__init__(backend, width)
        self.mixers = mixers
        self.period = period
        self.scratch = Buffers(backend)
        self.adds_positions = any(mixer.design.positions == "sinusoidal" for mixer in mixers)
        self.projection = Dense(backend, input_size, width) if input_projection else None
        self.blocks = [Block(backend, width, mixer, design, self.scratch) for mixer in mixers]
        self.mixings = [block.mixing for block in self.blocks]
        self.norm = design.new_norm(backend, width)

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("in", self.projection.parameters()) if self.projection else {}
        for depth, block in enumerate(self.blocks):
            named |= prefixed(f"l{depth}", block.parameters())
        return named | prefixed("norm", self.norm.parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        if self.projection:
            self.projection.initialise(rng, dense_init(init))
            # Without a bias, the first norm would hide how large an input is.
            self.projection.b.value[...] = uniform(rng, self.projection.b.shape, fan=self.projection.W.shape[0])
        branches = sum(len(block.norms) for block in self.blocks)
        for block in self.blocks:
            block.initialise(rng, init, horizon, output_scale=branches**-0.5)  # so their sum does not grow with depth
        self.norm.initialise()

    def statistics(self) -> dict[str, Array]:
        named: dict[str, Array] = {}
        for depth, mixer in enumerate(self.mixers):
            named |= prefixed(f"l{depth}", mixer.statistics())
        return named

    def set_statistics(self, statistics: Mapping[str, Array]) -> None:
        for depth, mixer in enumerate(self.mixers):
            mixer.set_statistics(unprefixed(f"l{depth}", statistics))

    @property
    def carries_its_past(self) -> bool:
        return all(mixer.carries_its_past for mixer in self.mixers)

    def repeats_after(self, layout: Layout) -> int | None:
        waits = [mixer.repeats_after(layout) for mixer in self.mixers]
        return None if None in waits else max(wait or 0 for wait in waits)

    def bytes_outside(self) -> int:
        return sum(mixer.bytes_outside() for mixer in self.mixers)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        """Every block's state, end to end."""
        return (batch * sum(mixing.carried for mixing in self.mixings),)

    def state_size(self, steps: int) -> int | None:
        numbers = 0
        for mixing in self.mixings:
            if (of_mixer := mixing.mixer.state_size(steps)) is None:
                return None
            numbers += mixing.past + of_mixer
        return numbers

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        width = self.output_size
        widenings = [mixer.design.widening for mixer in self.mixers]
        per_token = sum(12 * width + 4 * mixer.output_size for mixer in self.mixers)
        per_token += (7 + max(2, *widenings) + 2 * sum(widenings)) * width
        return steps * batch * per_token + sum(mixer.numbers_held(steps, batch) for mixer in self.mixers)

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        stream = self.projection.forward(x) if self.projection else self.buffers.copy("stream", x)
        if self.adds_positions:
            waves = Waves(self.backend, layout.steps, self.output_size, self.period)
            self.backend.at_position(waves.seek, layout.read)
            self.backend.map(total, (stream, waves.rows(layout.batch, self.scratch)), (stream,))
        for block, block_state in zip(
            self.blocks, pieces(state, [mixing.carried for mixing in self.mixings], layout.batch)
        ):
            block.forward(stream, layout, block_state, rng)
        return stream

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        stream = super().forward(x, layout, state, rng)
        return self.norm.forward(stream, self.buffers.get("normed", *stream.shape), overwrite=True)

    def backward(self, d_features: Array, dx: Array | None) -> None:
        self.norm.backward(d_features, d_features)
        super().backward(d_features, dx)

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        for block in reversed(self.blocks):
            block.backward(dy)
        if self.projection:
            self.projection.backward(dy, dx)
        elif dx is not None:
            self.backend.put(dy, dx)
