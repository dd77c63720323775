"""A stack of blocks. Each adds to its input twice: x += attention(norm(x)), then x += FFNN(norm(x))."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.bodies.transformer.attention import HOST_SCORES, QUERIES_AT_ONCE, View
from seqlab.arch.bodies.transformer.heads import Arrangement, SelfAttention
from seqlab.arch.bodies.transformer.positions import POSITIONS, waves
from seqlab.arch.bodies.whole_sequence import WholeSequenceBody
from seqlab.arch.checks import known, positive
from seqlab.arch.functions import total
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.norm import LayerNorm

WIDENING = 4  # of the FFNN's hidden layer


class Block:
    def __init__(self, backend: Backend, width: int, inner: int, dropout: float, scratch: Buffers) -> None:
        self.backend, self.scratch = backend, scratch
        self.attention = SelfAttention(backend, width, inner, scratch)
        self.widen, self.narrow = (
            Dense(backend, width, WIDENING * width, "relu"),
            Dense(backend, WIDENING * width, width),
        )
        self.norms = LayerNorm(backend, width), LayerNorm(backend, width)
        self.dropouts = Dropout(backend, dropout), Dropout(backend, dropout)

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("widen", self.widen.parameters()) | prefixed("narrow", self.narrow.parameters())
        named |= prefixed("norm0", self.norms[0].parameters()) | prefixed("norm1", self.norms[1].parameters())
        return self.attention.parameters() | named

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        for layer in (self.attention, self.widen, self.narrow):
            layer.initialise(rng, init)
        for norm in self.norms:
            norm.initialise(rng)

    def forward(self, x: Array, order: Arrangement, view: View, memory: Array, rng: np.random.Generator | None) -> None:
        gathered = self.attention.forward(self.norms[0].forward(x), order, view, memory)
        self.backend.map(total, (x, self.dropouts[0].forward(gathered, rng)), (x,))
        worked_out = self.narrow.forward(self.widen.forward(self.norms[1].forward(x)))
        self.backend.map(total, (x, self.dropouts[1].forward(worked_out, rng)), (x,))

    def backward(self, dx: Array) -> None:
        """The sums leave `dx` a straight way down; each branch adds to it."""
        d_wide, d_normed = self.scratch.get("d_wide", *self.widen.y.shape), self.scratch.get("d_normed", *dx.shape)
        self.narrow.backward(self.dropouts[1].backward(dx), d_wide)
        self.widen.backward(d_wide, d_normed)
        self.norms[1].backward(d_normed, dx)
        self.attention.backward(self.dropouts[0].backward(dx), d_normed)
        self.norms[0].backward(d_normed, dx)


class TransformerBody(WholeSequenceBody):
    """With `context`, it reads an endless stream: a layer sees that many tokens, and keeps keys and values."""

    def __init__(
        self,
        backend: Backend,
        input_size: int,
        hidden_size: int,
        num_layers: int = 2,
        heads: int = 4,
        causal: bool = True,
        positions: str = "rotary",
        context: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        positive(num_layers=num_layers, heads=heads)
        super().__init__(backend, hidden_size)
        self.heads, self.head_size = heads, 2 * max(1, round(hidden_size / heads / 2))  # rotary positions turn pairs
        self.causal, self.positions, self.context = causal, known(positions, POSITIONS, "kind of positions"), context
        self.remembered, scratch = context - 1 if context else 0, Buffers(backend)
        self.projection, self.norm = Dense(backend, input_size, hidden_size), LayerNorm(backend, hidden_size)
        self.blocks = [Block(backend, hidden_size, heads * self.head_size, dropout, scratch) for _ in range(num_layers)]
        self._arranged: tuple[int, ...] = ()

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("in", self.projection.parameters()) | prefixed("norm", self.norm.parameters())
        for depth, block in enumerate(self.blocks):
            named |= prefixed(f"l{depth}", block.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.projection.initialise(rng, init)
        for block in self.blocks:
            block.initialise(rng, init)
        self.norm.initialise(rng)

    def state_shape(self, batch: int) -> tuple[int, ...]:
        return len(self.blocks), 2, self.remembered * batch, self.heads * self.head_size

    def numbers_held(self, steps: int, batch: int, answers: int) -> int:
        keys, width = steps + self.remembered, max(self.output_size, self.heads * self.head_size)
        scores = 2 * max(HOST_SCORES, 3 * QUERIES_AT_ONCE * keys)
        return (
            batch
            * (width * (len(self.blocks) * (18 * steps + 5 * keys) + 16 * steps + 6 * keys) + 16 * self.heads * keys)
            + scores
        )

    def every_step(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        steps, batch = layout[:2]
        if self._arranged != (steps, batch):
            self._arranged, rotary = (steps, batch), self.positions == "rotary"
            self.order = Arrangement(self.backend, steps, batch, self.heads, self.head_size, self.remembered, rotary)
        stream, view = self.projection.forward(x), self._view(layout)
        if self.positions == "sinusoidal":
            table = self.buffers.copy(
                "table", waves((layout.read + np.arange(steps)) % (self.context or steps), self.output_size)
            )
            self.backend.gather(
                table, np.arange(steps).repeat(batch), placed := self.buffers.get("d_stream", *stream.shape)
            )
            self.backend.map(total, (stream, placed), (stream,))
        for block, memory in zip(self.blocks, state):
            block.forward(stream, self.order, view, memory, rng)
        return self.norm.forward(stream)

    def every_step_back(self, dy: Array, dx: Array | None) -> None:
        d_stream = self.buffers.zeros("d_stream", *dy.shape)
        self.norm.backward(dy, d_stream)
        for block in reversed(self.blocks):
            block.backward(d_stream)
        self.projection.backward(d_stream, dx)

    def _view(self, layout: Layout) -> View:
        """Keys are numbered from the oldest in memory. Padding is never seen, though it has to see something."""
        own = self.remembered + np.arange(layout.steps)
        lengths = np.full(layout.batch, layout.steps) if layout.lengths is None else np.maximum(layout.lengths, 1)
        ends = self.remembered + lengths.repeat(self.heads)[:, None]
        stop = np.minimum(own + 1, ends) if self.causal else np.broadcast_to(ends, (len(ends), layout.steps))
        first = np.maximum(own - self.remembered, self.remembered - layout.read) if self.context else 0
        return View(np.minimum(first, stop - 1), stop)
