"""Scaled dot-product attention, softmax(Q Kᵀ / √size) V, for many heads and sequences at once.

The scores are worked out for a block of queries at a time, and again on the way back, so memory grows with the
length and not with its square.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.parts.softmax import softmax_back

QUERIES_AT_ONCE = 48
HOST_SCORES, GPU_SCORES = 2**18, 2**24  # held at a time: what the nearest caches take, or enough to fill a GPU


class View(NamedTuple):
    """Each query sees the keys from `first` up to `stop`. Both are (matrices, queries)."""

    first: Indices
    stop: Indices


class Attention:
    """Arrays are (heads × batch, positions, size)."""

    def __init__(self, backend: Backend, scratch: Buffers) -> None:
        self.backend, self.scratch = backend, scratch
        self.limit = HOST_SCORES if backend.on_host else GPU_SCORES

    def forward(self, q: Array, k: Array, v: Array, view: View, out: Array) -> None:
        self.q = q
        self.k = k
        self.v = v
        self.view = view
        self.scale = q.shape[2] ** -0.5
        for queries, keys, p in self.blocks():
            self.backend.matmuls(p, v[keys], out[queries])

    def backward(self, d_out: Array, dq: Array, dk: Array, dv: Array) -> None:
        """`dk` and `dv` are added to."""
        backend = self.backend
        for queries, keys, p in self.blocks():
            backend.matmuls(p.swapaxes(1, 2), d_out[queries], dv[keys], add=True)
            d_scores = self.scratch.get("d_scores", *p.shape)
            backend.matmuls(d_out[queries], self.v[keys].swapaxes(1, 2), d_scores)
            softmax_back(backend, self.scratch, p.reshape(-1, p.shape[2]), d_scores.reshape(-1, p.shape[2]), self.scale)
            backend.matmuls(d_scores, self.k[keys], dq[queries])
            backend.matmuls(d_scores.swapaxes(1, 2), self.q[queries], dk[keys], add=True)

    def blocks(self) -> Iterator[tuple[tuple[slice, slice], tuple[slice, slice], Array]]:
        """Each block's queries, the keys that any of them sees, and the attention weights between the two."""
        matrices, steps, _ = self.q.shape
        first, stop = self.view
        rows = -(-steps // max(1, round(steps / QUERIES_AT_ONCE)))
        together = max(2, self.limit // (rows * int((stop - first).max() + rows)) // 2 * 2)
        for start in range(0, matrices, together):
            for top in range(0, steps, rows):
                queries = np.s_[start : start + together, top : top + rows]
                low, high = int(first[queries].min()), int(stop[queries].max())
                keys = np.s_[start : start + together, low:high]
                p = self.scratch.get("scores", *first[queries].shape, high - low)
                self.backend.matmuls(self.q[queries], self.k[keys].swapaxes(1, 2), p)
                local_first, local_stop = ((part[queries] - low).ravel() for part in (first, stop))
                self.backend.softmax_rows(p.reshape(-1, high - low), local_first, local_stop, self.scale)
                yield queries, keys, p
