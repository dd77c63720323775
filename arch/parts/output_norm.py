"""The norm of a mixer's output.

head    an RMSNorm of each head, with one gain for all heads
group   a LayerNorm of each head, with gains of its own and no bias
gated   an RMSNorm of all heads together, which comes after the output gate
"""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.norm import Norm


class OutputNorm:
    def __init__(self, backend: Backend, kind: str, size: int, head_size: int) -> None:
        self.kind = kind
        self.buffers = Buffers(backend)
        self.size = size if kind == "gated" else head_size
        count = size // head_size if kind == "group" else 1
        self.norms = [Norm(backend, self.size, centred=kind == "group") for _ in range(count)]

    def parameters(self) -> dict[str, Parameter]:
        if self.kind != "group":
            return self.norms[0].parameters()
        named: dict[str, Parameter] = {}
        for head, norm in enumerate(self.norms):
            named |= prefixed(f"head{head}", norm.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str) -> None:
        for norm in self.norms:
            norm.initialise()

    def _for_each_norm(self, rows: Array) -> list[Array]:
        if self.kind != "group":
            return [rows.reshape(-1, self.size)]
        return [rows[:, at : at + self.size] for at in range(0, rows.shape[1], self.size)]

    def forward(self, x: Array) -> Array:
        """`x` is contiguous, and is overwritten."""
        y = self.buffers.get("y", *x.shape)
        for norm, source, target in zip(self.norms, self._for_each_norm(x), self._for_each_norm(y)):
            norm.forward(source, target, overwrite=True)
        return y

    def backward(self, dy: Array) -> None:
        """`dy` becomes the gradient of x."""
        for norm, part in zip(self.norms, self._for_each_norm(dy)):
            norm.backward(part, part)
