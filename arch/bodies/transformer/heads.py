"""Multi-head self-attention: several small attentions side by side, each with queries, keys and values of its own."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.bodies.transformer.attention import Attention, View
from seqlab.arch.bodies.transformer.positions import rotate, rotate_back, waves
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense


class Arrangement:
    """How rows of (time × batch, heads × size) map to attention's (batch × heads, time, size). Layers share one."""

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


class SelfAttention:
    def __init__(self, backend: Backend, width: int, inner: int, scratch: Buffers) -> None:
        """`inner` is heads × size. `scratch` is for what no layer needs to keep."""
        self.backend, self.buffers, self.scratch, self.inner = backend, Buffers(backend), scratch, inner
        self.projection, self.output = Dense(backend, width, 3 * inner), Dense(backend, inner, width)
        self.attention = Attention(backend, scratch)

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("qkv", self.projection.parameters()) | prefixed("out", self.output.parameters())

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        self.projection.initialise(rng, init)
        self.output.initialise(rng, init)

    def forward(self, x: Array, order: Arrangement, view: View, memory: Array) -> Array:
        """`memory` (2, remembered × batch, inner) has a stream's earlier keys and values, and moves on."""
        self.order, qkv, inner = order, self.projection.forward(x), self.inner
        q = self._split(self.scratch.copy("rows", qkv[:, :inner]), self.buffers, "q", turn=True)
        parts = []
        for n, past in enumerate(memory):
            rows = self.scratch.get("rows", len(past) + len(x), inner)
            rows[: len(past)], rows[len(past) :] = past, qkv[:, (n + 1) * inner : (n + 2) * inner]
            past[...] = rows[len(x) :]
            parts.append(self._split(rows, self.buffers, "kv"[n], turn=n == 0))
        out, joined = self.scratch.get("out", *q.shape), self.buffers.get("joined", len(x), inner)
        self.attention.forward(q, parts[0], parts[1], view, out)
        self.backend.gather(out.reshape(-1, order.size), order.by_time, joined.reshape(-1, order.size))
        return self.output.forward(joined)

    def backward(self, dy: Array, dx: Array) -> None:
        order, inner, rows = self.order, self.inner, self.scratch.get("rows", len(dy), self.inner)
        self.output.backward(dy, rows)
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
        steps = rows.size // (order.matrices * order.size)
        split = buffers.get(name, order.matrices, steps, order.size)
        flat = split.reshape(-1, order.size)
        self.backend.gather(rows.reshape(-1, order.size), order.by_head[steps], flat)
        if turn and order.waves:
            self.backend.map_parts(rotate, (flat, order.waves[steps]), (flat,), order.size // 2)
        return split
