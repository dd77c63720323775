"""BPTT in memory that grows with the square root of the length (Chen et al., 2016).

The forward pass keeps only the state at the start of each segment. The backward pass takes the segments last first,
and runs each forwards again before going back through it. The gradients are the same, for one more forward pass.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.bodies.stack import RecurrentStack
from seqlab.arch.functions import total

RECOMPUTE_ABOVE = 500_000_000  # bytes of activations
FEWEST_STEPS = 128  # in a segment; with fewer, setting each one up would outweigh its work


class Segment(NamedTuple):
    tokens: slice  # its rows of x
    lengths: Indices | None
    answers: slice  # its rows of the output
    wanted: Indices | None  # which of its own rows those are, if not all
    seed: int | None  # of its dropout, if that must fall the same way twice


class SegmentedStack:
    """A stack that runs in one segment while its activations fit in `budget` bytes, and in many once they do not.

    A bidirectional stack always runs whole, since each layer needs all of the one below.
    """

    def __init__(self, backend: Backend, stack: RecurrentStack, budget: int = RECOMPUTE_ABOVE) -> None:
        self.backend = backend
        self.stack = stack
        self.buffers = Buffers(backend)
        self.most_tokens = budget // (stack.numbers_per_token() * backend.dtype.itemsize)

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves the last inputs behind."""
        return {name: member for name, member in vars(self).items() if name not in ("x", "starts", "rng")}

    def segment_steps(self, steps: int, batch: int) -> int:
        return (
            steps
            if steps * batch <= self.most_tokens or len(self.stack.ways) > 1
            else min(steps, max(FEWEST_STEPS, math.isqrt(steps)))
        )

    def numbers_held(self, steps: int, batch: int) -> int:
        span = self.segment_steps(steps, batch)
        return span * batch * self.stack.numbers_per_token() + -(-steps // span) * math.prod(
            self.stack.state_shape(batch)
        )

    def forward(
        self,
        x: Array,
        lengths: Indices | None,
        state: Array,
        out: Array | None,
        rows: Indices | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        """As the stack's, but `out` gets only the output's `rows`, if those are given."""
        batch = state.shape[1]
        span = self.segment_steps(len(x) // batch, batch) * batch
        self.x = x
        self.segments = []
        self.rng = rng
        if span == len(x) and rows is None:
            self.stack.forward(x, lengths, state, out, rng)
            return
        for start in range(0, len(x), span):
            tokens = answers = slice(start, min(start + span, len(x)))
            segment_lengths = (
                lengths
                if lengths is None or span == len(x)
                else np.clip(lengths - start // batch, 0, (tokens.stop - start) // batch)
            )
            if rows is not None:
                answers = slice(*np.searchsorted(rows, (tokens.start, tokens.stop)).tolist())
            drops = rng is not None and any(dropout.rate for dropout in self.stack.dropouts)
            seed = int(rng.integers(2**63)) if rng and drops and span < len(x) else None
            wanted = rows if rows is None or span == len(x) else rows[answers] - start
            self.segments.append(Segment(tokens, segment_lengths, answers, wanted, seed))

        several = len(self.segments) > 1
        self.starts = self.buffers.get("starts", len(self.segments) if several else 0, *state.shape)
        for n, segment in enumerate(self.segments):
            if several:
                self.backend.put(state, self.starts[n])
            if out is None or segment.wanted is None:
                self._run(segment, state, None if out is None else out[segment.answers])
            else:
                self._run(segment, state, y := self._outputs(segment))
                self.backend.gather(y, segment.wanted, out[segment.answers])

    def backward(self, d_out: Array | None, d_state: Array, dx: Array | None) -> None:
        if not self.segments:
            return self.stack.backward(d_out, d_state, dx)
        if len(self.segments) == 1:
            return self._run_back(self.segments[0], d_out, d_state, dx)
        gradients = [parameter.gradient for parameter in self.stack.parameters().values() if parameter.size]
        totals = [self.buffers.zeros(f"total{n}", *gradient.shape) for n, gradient in enumerate(gradients)]
        for n, segment in reversed(list(enumerate(self.segments))):
            self._run(segment, self.buffers.copy("state", self.starts[n]), None)
            self._run_back(segment, d_out, d_state, dx)
            for so_far, gradient in zip(totals, gradients):
                self.backend.map(total, (so_far, gradient), (so_far if n else gradient,))

    def _outputs(self, segment: Segment) -> Array:
        return self.buffers.get("y", segment.tokens.stop - segment.tokens.start, self.stack.output_size)

    def _run(self, segment: Segment, state: Array, y: Array | None) -> None:
        rng = self.rng if segment.seed is None else np.random.default_rng(segment.seed)
        self.stack.forward(self.x[segment.tokens], segment.lengths, state, y, rng)

    def _run_back(self, segment: Segment, d_out: Array | None, d_state: Array, dx: Array | None) -> None:
        dy = None if d_out is None else d_out[segment.answers]
        if dy is not None and segment.wanted is not None:
            self.backend.clear(spread := self._outputs(segment))
            self.backend.scatter_add(dy, segment.wanted, spread)
            dy = spread
        self.stack.backward(dy, d_state, None if dx is None else dx[segment.tokens])
