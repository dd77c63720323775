"""Multi-head self-attention: several small attentions side by side, each with queries, keys and values of its own."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.mixers.mixer import Mixer, dense_init
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.attention import HOST_SCORES, QUERIES_AT_ONCE, Attention, View
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.positions import Waves, rotate, rotate_back


class CacheSlots:
    """Where a stream's keys and values lie. The cache is a ring: position p has the slot p mod window."""

    def __init__(self, steps: int, window: int, matrices: int) -> None:
        self.steps, self.window = steps, window
        self.written = np.empty(min(steps, window), np.intp)  # the slots of this stretch's last steps
        self.earlier = np.empty(window - 1, np.intp)  # those of the steps before it, oldest first
        self.first, self.stop = np.zeros((2, matrices), np.intp)  # the slots in use, for a single new step

    def seek(self, read: int) -> None:
        end = read + self.steps
        self.written[:] = np.arange(end - len(self.written), end) % self.window
        self.earlier[:] = np.arange(read + 1 - self.window, read) % self.window

    def seek_one_step(self, read: int) -> None:
        self.written[0] = read % self.window
        self.stop.fill(min(read + 1, self.window))


class SelfAttention(Mixer):
    """A query sees the keys within `window` steps of it. On a `stream`, that window is carried from batch to batch.

    The projection gives each head's query, key and value side by side, so a head's matrices are views of it.
    """

    def __init__(
        self,
        backend: Backend,
        width: int,
        design: MixerDesign,
        scratch: Buffers,
        *,
        bias: bool,
        causal: bool = True,
        window: int | None = None,
        stream: bool = False,
    ) -> None:
        """`scratch` is for what no layer needs to keep."""
        self.backend = backend
        self.buffers = Buffers(backend)
        self.scratch = scratch
        self.design = design
        self.causal, self.window = causal, window
        self.head_size = 2 * max(1, round(design.expansion * width / design.heads / 2))
        self.key_size = 2 * -(-design.keys(self.head_size) // 2)  # rotary positions turn pairs
        self.output_size = design.heads * self.head_size
        self.cached = window if window and stream else 0
        self.remembered = max(0, self.cached - 1)  # earlier steps that the first of a stretch can see
        self.carried = self.cached * design.heads * (self.key_size + self.head_size)
        self.projection = Dense(backend, width, design.heads * (2 * self.key_size + self.head_size), bias=bias)
        self.attention = Attention(backend, scratch)

    @property
    def carries_its_past(self) -> bool:
        return bool(self.cached)

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("qkv", self.projection.parameters())

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.projection.initialise(rng, dense_init(init))

    def numbers_held(self, steps: int, batch: int) -> int:
        keys = steps + self.remembered
        heads = self.design.heads
        scores = 2 * max(HOST_SCORES, 3 * QUERIES_AT_ONCE * keys)
        return batch * heads * (max(self.head_size, self.key_size) * (8 * steps + 8 * keys) + 16 * keys) + scores

    def state_size(self, steps: int) -> int:
        """Every key and value that it can still see."""
        return self.design.heads * (self.key_size + self.head_size) * min(steps, self.window or steps)

    def repeats_after(self, layout: Layout) -> int:
        return self.remembered if layout.learning or layout.steps > 1 else 0

    def _view(self, layout: Layout) -> View:
        """Keys are numbered from the oldest in memory. Padding is never seen, though it has to see something."""
        positions = self.remembered + np.arange(layout.steps)
        reach = self.window or layout.steps
        lengths = np.full(layout.batch, layout.steps) if layout.lengths is None else np.maximum(layout.lengths, 1)
        ends = self.remembered + lengths.repeat(self.design.heads)[:, None]
        stop = np.minimum(positions + (1 if self.causal else reach), ends)
        first = np.maximum(positions + 1 - reach, max(0, self.remembered - layout.read))
        return View(np.minimum(first, stop - 1), stop)

    def _by_head(self, rows: Array) -> Array:
        """(time × batch × heads, size) as attention's (batch × heads, time, size), with no copy."""
        return rows.reshape(-1, self.matrices, rows.shape[1]).swapaxes(0, 1)

    def _keys_and_values(self, rows: Array) -> tuple[Array, Array]:
        return self._by_head(rows[:, : self.key_size]), self._by_head(rows[:, self.key_size :])

    def _rotate(self, qkv: Array, back: bool) -> None:
        if self.design.positions == "rotary":
            queries_and_keys = qkv[:, : 2 * self.key_size]
            waves = self.waves.rows(self.matrices, self.scratch)
            turn = rotate_back if back else rotate
            self.backend.map_parts(turn, (queries_and_keys, waves), (queries_and_keys,), self.key_size // 2)

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        self.matrices = layout.batch * self.design.heads
        qkv = self.projection.forward(x).reshape(layout.steps * self.matrices, -1)
        if self.design.positions == "rotary":
            self.waves = Waves(self.backend, layout.steps, self.key_size)
            self.backend.at_position(self.waves.seek, layout.read)
        self._rotate(qkv, back=False)
        y = self.buffers.get("y", len(qkv), self.head_size)
        q = self._by_head(qkv[:, : self.key_size])
        kv = qkv[:, self.key_size :]
        if self.cached and layout.steps == 1 and not layout.learning:
            self._one_step(q, kv, state.reshape(self.cached, -1), layout.read, self._by_head(y))
        else:
            k, v = self._keys_and_values(self._after_cache(kv, state, layout) if self.cached else kv)
            self.attention.forward(q, k, v, self._view(layout), self._by_head(y))
        return y.reshape(len(x), -1)

    def _after_cache(self, kv: Array, state: Array, layout: Layout) -> Array:
        """The earlier keys and values, followed by these, which also enter the cache."""
        slots = CacheSlots(layout.steps, self.cached, self.matrices)
        cache = state.reshape(self.cached, -1)
        self.backend.at_position(slots.seek, layout.read)
        by_step = self.buffers.get("kv", self.remembered + layout.steps, cache.shape[1])
        rows = by_step.reshape(-1, kv.shape[1])
        if self.remembered:
            self.backend.gather(cache, slots.earlier, by_step[: self.remembered])
        self.backend.put(kv, rows[-len(kv) :])
        self.backend.scatter(by_step[-len(slots.written) :], slots.written, cache)
        return rows

    def _one_step(self, q: Array, kv: Array, cache: Array, read: int, y: Array) -> None:
        """Each key carries its position, so attention can read the ring where it lies, in any order."""
        backend = self.backend
        slots = CacheSlots(1, self.cached, self.matrices)
        backend.at_position(slots.seek_one_step, read)
        backend.scatter(self.scratch.copy("kv", kv).reshape(1, -1), slots.written, cache)
        k, v = self._keys_and_values(cache.reshape(-1, kv.shape[1]))
        p = self.scratch.get("scores", self.matrices, 1, self.cached)
        backend.matmuls(q, k.swapaxes(1, 2), p)
        backend.softmax_rows(p.reshape(self.matrices, -1), slots.first, slots.stop, self.key_size**-0.5)
        backend.matmuls(p, v, y)

    def backward(self, dy: Array, dx: Array) -> None:
        d_out = dy.reshape(-1, self.head_size)
        earlier = self.remembered * self.matrices  # rows of the cache's gradient, which flows no further
        d_all = self.scratch.zeros("d_qkv", earlier + len(d_out), 2 * self.key_size + self.head_size)
        d_qkv = d_all[earlier:]
        dk, dv = self._keys_and_values(d_all[:, self.key_size :])
        self.attention.backward(self._by_head(d_out), self._by_head(d_qkv[:, : self.key_size]), dk, dv)
        self._rotate(d_qkv, back=True)
        self.projection.backward(d_qkv.reshape(len(dy), -1), dx)
