"""Multi-head self-attention: several small attentions side by side, each with queries, keys and values of its own."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.matrix import MixerDesign
from seqlab.arch.mixers.mixer import Mixer, dense_init
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.attention import HOST_SCORES, QUERIES_AT_ONCE, Attention, View
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.positions import rotate, rotate_back, waves


class Arrangement:
    """How rows of (time × batch, heads × size) map to attention's (batch × heads, time, size)."""

    def __init__(
        self, backend: Backend, steps: int, batch: int, heads: int, size: int, remembered: int, rotary: bool
    ) -> None:
        self.matrices, self.size, self.steps, self.remembered = batch * heads, size, steps, remembered
        self.by_head = {
            count: np.arange(count * self.matrices).reshape(count, -1).T.ravel()
            for count in (steps, remembered + steps)
        }
        self.by_time: Indices = np.arange(steps * self.matrices).reshape(-1, steps).T.ravel()
        self.waves: dict[int, Array] = {}
        for count in self.by_head if rotary else ():
            table = waves(np.arange(remembered + steps - count, remembered + steps), size)
            self.waves[count] = Buffers(backend).copy("waves", np.tile(table, (self.matrices, 1)))


class SelfAttention(Mixer):
    """A query sees the keys within `window` steps of it. On a `stream`, that window is carried from batch to batch."""

    def __init__(
        self,
        backend: Backend,
        width: int,
        design: MixerDesign,
        scratch: Buffers,
        *,
        causal: bool = True,
        rotary: bool = True,
        window: int | None = None,
        stream: bool = False,
    ) -> None:
        """`scratch` is for what no layer needs to keep."""
        self.backend, self.buffers, self.scratch, self.design = backend, Buffers(backend), scratch, design
        self.causal, self.rotary, self.window = causal, rotary, window
        self.head_size = 2 * max(1, round(width / design.heads / 2))  # rotary positions turn pairs
        self.output_size, self.remembered = design.heads * self.head_size, window - 1 if window and stream else 0
        self.carried = 2 * self.remembered * self.output_size
        self.projection, self.attention = Dense(backend, width, 3 * self.output_size), Attention(backend, scratch)
        self.order: Arrangement | None = None

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("qkv", self.projection.parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.projection.initialise(rng, dense_init(init))

    def numbers_held(self, steps: int, batch: int) -> int:
        keys = steps + self.remembered
        scores = 2 * max(HOST_SCORES, 3 * QUERIES_AT_ONCE * keys)
        return batch * (self.output_size * (10 * steps + 10 * keys) + 16 * self.design.heads * keys) + scores

    def state_size(self, steps: int) -> int:
        """Every key and value that it can still see."""
        return 2 * self.output_size * min(steps, self.window or steps)

    def _view(self, layout: Layout) -> View:
        """Keys are numbered from the oldest in memory. Padding is never seen, though it has to see something."""
        own, reach = self.remembered + np.arange(layout.steps), self.window or layout.steps
        lengths = np.full(layout.batch, layout.steps) if layout.lengths is None else np.maximum(layout.lengths, 1)
        ends = self.remembered + lengths.repeat(self.design.heads)[:, None]
        stop = np.minimum(own + (1 if self.causal else reach), ends)
        first = np.maximum(own + 1 - reach, max(0, self.remembered - layout.read))
        return View(np.minimum(first, stop - 1), stop)

    def forward(self, x: Array, layout: Layout, state: Array) -> Array:
        (steps, batch), heads, inner = layout[:2], self.design.heads, self.output_size
        if not self.order or (self.order.steps, self.order.matrices) != (steps, batch * heads):
            self.order = Arrangement(self.backend, steps, batch, heads, self.head_size, self.remembered, self.rotary)
        order, qkv = self.order, self.projection.forward(x)
        memory = state.reshape(2, self.remembered * batch, inner)  # a stream's earlier keys and values
        q = self._split(self.scratch.copy("rows", qkv[:, :inner]), self.buffers, "q", turn=True)
        parts = []
        for n, past in enumerate(memory):
            rows = self.scratch.get("rows", len(past) + len(x), inner)
            rows[: len(past)], rows[len(past) :] = past, qkv[:, (n + 1) * inner : (n + 2) * inner]
            past[...] = rows[len(x) :]
            parts.append(self._split(rows, self.buffers, "kv"[n], turn=n == 0))
        out, joined = self.scratch.get("out", *q.shape), self.buffers.get("joined", len(x), inner)
        self.attention.forward(q, parts[0], parts[1], self._view(layout), out)
        self.backend.gather(out.reshape(-1, order.size), order.by_time, joined.reshape(-1, order.size))
        return joined

    def backward(self, dy: Array, dx: Array) -> None:
        assert self.order
        order, inner, rows = self.order, self.output_size, dy
        d_out = self._split(rows, self.scratch, "out", turn=False)
        dq, (dk, dv) = self.scratch.get("dq", *d_out.shape), self.scratch.zeros("dkv", 2, *self.attention.k.shape)
        self.attention.backward(d_out, dq, dk, dv)
        d_qkv = self.projection.y
        for n, part in enumerate((dq, dk, dv)):
            if n < 2 and order.waves:
                flat = part.reshape(-1, order.size)
                self.backend.map_parts(rotate_back, (flat, order.waves[part.shape[1]]), (flat,), order.size // 2)
            own = self.scratch.copy("own", part[:, -order.steps :])  # no gradient flows into the memory
            self.backend.gather(own.reshape(-1, order.size), order.by_time, rows.reshape(-1, order.size))
            d_qkv[:, n * inner : (n + 1) * inner] = rows
        self.projection.backward(d_qkv, dx)

    def _split(self, rows: Array, buffers: Buffers, name: str, turn: bool) -> Array:
        order = self.order
        assert order
        steps = rows.size // (order.matrices * order.size)
        split = buffers.get(name, order.matrices, steps, order.size)
        flat = split.reshape(-1, order.size)
        self.backend.gather(rows.reshape(-1, order.size), order.by_head[steps], flat)
        if turn and order.waves:
            self.backend.map_parts(rotate, (flat, order.waves[steps]), (flat,), order.size // 2)
        return split
