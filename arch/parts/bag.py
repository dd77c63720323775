"""The first layer of an FFNN that reads a whole text as one sparse row: a bag of words, or TF-IDF."""

from typing import Any

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array, Backend, Indices
from seqlab.arch.parameters import Parameter
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.encoders import Encoder
from seqlab.errors import InputError


class SparseDense(Dense):
    """A dense layer whose input is a SciPy CSR matrix, so that it costs only the words that occur."""

    def forward(self, x: Any, out: Array | None = None) -> Array:
        self.rows = np.arange(x.shape[0]).repeat(x.indptr[1:] - x.indptr[:-1])
        self.columns = checks.within("token id", x.indices, self.W.shape[0] - 1)
        self.entries = self.buffers.copy("entries", x.data[None])
        self.y = self.buffers.get("y", x.shape[0], self.W.shape[1]) if out is None else out
        self.backend.clear(self.y)
        self.backend.sparse_matmul(self.rows, self.columns, self.entries, self.W.value, self.y)
        self.backend.map(self.activate, (self.y, self.b.value), (self.y,))
        return self.y

    def _weight_gradient(self, dy: Array, add: bool) -> None:
        if not add:
            self.backend.clear(self.W.gradient)
        self.backend.sparse_matmul(self.columns, self.rows, self.entries, dy, self.W.gradient)


class Bag(Encoder):
    """A sparse matrix (batch, vocabulary) becomes sequences of one step."""

    learns = True

    def __init__(self, backend: Backend, vocabulary: int, size: int, activation: str) -> None:
        super().__init__(backend, size)
        self.layer = SparseDense(backend, vocabulary, size, activation)
        self.layer.W.is_hidden = False

    def parameters(self) -> dict[str, Parameter]:
        return self.layer.parameters()

    def initialise(self, rng: np.random.Generator) -> None:
        self.layer.initialise(rng)

    def check(self, inputs: Any) -> tuple[Any, int, int]:
        if getattr(inputs, "format", None) != "csr" or inputs.shape[1] != self.layer.W.shape[0]:
            raise InputError(f"inputs must be a CSR matrix with {self.layer.W.shape[0]} columns")
        return inputs, 1, inputs.shape[0]

    def forward(self, inputs: Any, lengths: Indices | None) -> Array:
        return self.layer.forward(inputs)

    def backward(self, dx: Array) -> None:
        self.layer.backward(dx, None)
