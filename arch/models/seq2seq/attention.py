"""Additive attention (Bahdanau, Cho and Bengio, 2015): at each step, the decoder looks back over the whole source.

score(s) = v · tanh(memory(s) K + h Q),   α = softmax(score),   context = Σ α(s) memory(s)
"""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices
from seqlab.arch.functions import Number, product, tanh, total
from seqlab.arch.initialise import uniform
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.softmax import softmax_back


def _match(key: Number, query: Number) -> Number:
    return tanh(key + query)


def _match_back(match: Number, v: Number, d_score: Number, d_key: Number) -> tuple[Number, Number]:
    d_sum = d_score * v * (1 - match * match)
    return d_sum, d_key + d_sum


class AdditiveAttention:
    def __init__(self, backend: Backend, memory_size: int, hidden_size: int, size: int) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.size = size
        self.K = Dense(backend, memory_size, size)
        self.Q = Parameter(hidden_size, size)
        self.v = Parameter(1, size)

    def parameters(self) -> dict[str, Parameter]:
        return prefixed("K", self.K.parameters()) | {"Q": self.Q, "v": self.v}

    def initialise(self, rng: np.random.Generator) -> None:
        self.K.initialise(rng)
        self.Q.value[...] = uniform(rng, self.Q.shape, self.Q.shape[0])
        self.v.value[...] = uniform(rng, self.v.shape, self.size)

    def start(self, memory: Array, lengths: Indices, steps: int) -> None:
        """`memory` is the encoder's output (source × batch, features). `steps` is how many looks are to be kept."""
        batch = len(lengths)
        self.lengths = lengths
        self.source = len(memory) // batch
        self.nothing_hidden = np.zeros(batch, np.intp)
        self.keys = self.K.forward(memory)
        self.memory = self.buffers.copy("memory", memory.reshape(self.source, batch, -1).swapaxes(0, 1))
        self.queries = self.buffers.get("queries", steps, batch, self.size)
        self.weights = self.buffers.get("weights", steps, batch, self.source)  # α
        self.matches = self.buffers.get("matches", *self.keys.shape)
        self.scores = self.buffers.get("scores", len(memory), 1)

    def look(self, t: int, h: Array, context: Array) -> None:
        backend = self.backend
        alpha = self.weights[t]
        backend.matmul(h, self.Q.value, self.queries[t])
        self._match(t)
        backend.row_sums(product, (self.matches, self.v.value), (self.scores,))
        alpha[...] = self.scores.reshape(self.source, -1).T
        backend.softmax_rows(alpha, self.nothing_hidden, self.lengths)
        backend.matmuls(alpha[:, None], self.memory, context[:, None])

    def start_back(self) -> None:
        """After this, a pointer may add to `d_weights`."""
        self.d_keys = self.buffers.zeros("d_keys", *self.keys.shape)
        self.memory_transposed = self.buffers.copy("memory_transposed", self.memory.swapaxes(1, 2))
        self.Q_transposed = self.buffers.copy("Q", self.Q.value.T)
        self.ones = self.buffers.ones(self.source)
        self.v.gradient.fill(0)
        self.d_weights = self.buffers.zeros("d_weights", *self.weights.shape)

    def look_back(self, t: int, d_context: Array, dh: Array) -> None:
        """Add to `dh`. The matches are worked out again: keeping them would take source × target × batch × size."""
        backend = self.backend
        d_alpha = self.d_weights[t]
        matches = self.matches
        backend.matmuls(d_context[:, None], self.memory_transposed, d_alpha[:, None], add=True)
        softmax_back(backend, self.buffers, self.weights[t], d_alpha)
        self.scores.reshape(self.source, -1)[...] = d_alpha.T
        self._match(t)
        backend.matmul(self.scores.reshape(1, -1), matches, self.v.gradient, add=True)
        backend.map(_match_back, (matches, self.v.value, self.scores, self.d_keys), (matches, self.d_keys))
        d_query = self.queries[t]  # which is no longer needed
        backend.matmul(self.ones, matches.reshape(self.source, -1), d_query.reshape(1, -1))
        backend.matmul(d_query, self.Q_transposed, dh, add=True)

    def finish_back(self, h_before: Array, d_contexts: Array, d_memory: Array) -> None:
        """Write `d_memory`. `h_before` is (steps × batch, hidden), and `d_contexts` (steps, batch, features)."""
        self.backend.matmul(h_before.T, self.queries.reshape(-1, self.size), self.Q.gradient)
        self.backend.matmuls(self.weights.swapaxes(0, 1).swapaxes(1, 2), d_contexts.swapaxes(0, 1), self.memory)
        self.K.backward(self.d_keys, d_memory)
        by_source = self.buffers.copy("memory_transposed", self.memory.swapaxes(0, 1)).reshape(d_memory.shape)
        self.backend.map(total, (d_memory, by_source), (d_memory,))

    def _match(self, t: int) -> None:
        keys, matches = (part.reshape(self.source, -1) for part in (self.keys, self.matches))
        self.backend.map(_match, (keys, self.queries[t].reshape(1, -1)), (matches,))
