"""The decoder: any recurrent cell, fed the last word written and, with attention, a fresh look at the source."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, CellWeights, Indices
from seqlab.arch.cells import Cell
from seqlab.arch.compiler.traced import runnable
from seqlab.arch.initialise import bias_parameter, initialise_cell
from seqlab.arch.models.seq2seq.attention import AdditiveAttention
from seqlab.arch.parameters import Parameter, prefixed


class Decoder:
    """A step's features are [h, word, context]; the last two are also the cell's input."""

    def __init__(
        self, backend: Backend, cell: Cell, word_size: int, hidden_size: int, memory_size: int, attention: bool
    ) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.cell = runnable(cell)
        self.hidden = hidden_size
        self.word_size = word_size
        self.state_size = len(cell.states) * hidden_size
        self.output_size = hidden_size + word_size + memory_size * attention
        self.word_columns = slice(hidden_size, hidden_size + word_size)
        self.context_columns = slice(hidden_size + word_size, None)
        self.W = Parameter(self.output_size - hidden_size, len(cell.input_gates) * hidden_size)
        self.U = Parameter(hidden_size, len(cell.state_gates) * hidden_size)
        self.b = bias_parameter(cell, hidden_size)
        self.attention = AdditiveAttention(backend, memory_size, hidden_size, hidden_size) if attention else None

    def parameters(self) -> dict[str, Parameter]:
        return {"W": self.W, "U": self.U, "b": self.b} | (
            prefixed("attention", self.attention.parameters()) if self.attention else {}
        )

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        initialise_cell(
            self.cell, CellWeights(self.W.value, self.U.value, self.b.value, np.empty(0)), rng, init, horizon
        )
        if self.attention:
            self.attention.initialise(rng)

    def start(self, state: Array, memory: Array, lengths: Indices, steps: int) -> None:
        self.tape = self.buffers.get("tape", steps + 1, len(state), len(self.cell.kept) * self.hidden)
        self.states = self.tape[..., : self.state_size]
        self.states[0] = state
        if self.attention:
            self.attention.start(memory, lengths, steps)

    def forward(self, words: Array) -> Array:
        """(steps × batch, word_size) → (steps × batch, output_size), from `states[0]`."""
        backend = self.backend
        hidden = self.hidden
        W = self.W.value
        _, batch, _ = self.tape.shape
        self.features, self.z = (
            self.buffers.get(name, len(words), size)
            for name, size in (("features", self.output_size), ("z", self.b.size))
        )
        self.features[:, self.word_columns] = words
        backend.matmul(words, W[: self.word_size], self.z[:, : W.shape[1]])
        from_state = self.buffers.get("hU", batch, self.U.shape[1])
        from_context = W[self.word_size :]
        contexts = self._by_step(self.features)[..., self.context_columns]
        from_inputs = self._by_step(self.z)[..., : W.shape[1]]
        for t, (before, now, context, from_input) in enumerate(zip(self.states, self.tape[1:], contexts, from_inputs)):
            h = before[:, :hidden]
            if self.attention:
                self.attention.look(t, h, context)
                backend.matmul(context, from_context, from_input, add=True)
            backend.matmul(h, self.U.value, from_state)
            backend.map_parts(self.cell.advance, (from_input, from_state, self.b.value, before), (now,), hidden)
        self._by_step(self.features)[..., :hidden] = self.tape[1:, :, :hidden]
        return self.features

    def backward(self, d_features: Array, d_words: Array, d_memory: Array) -> Array:
        """Return the gradient of the first state. With attention, `start_back` must have been called."""
        backend = self.backend
        hidden = self.hidden
        W = self.W.value
        dz = self.z
        gates_end = len(self.cell.gates) * hidden
        reads_input = slice(W.shape[1])
        reads_state = slice(gates_end - self.U.shape[1], gates_end)
        U_transposed = self.buffers.copy("U", self.U.value.T)
        W_transposed = self.buffers.copy("W", W[self.word_size :].T)
        carry = self.buffers.zeros("carry", *self.states.shape[1:])
        d_steps = self._by_step(d_features)
        dz_steps = self._by_step(dz)
        dh = carry[:, :hidden]
        d_contexts = d_steps[..., self.context_columns]
        for t in reversed(range(len(d_steps))):
            dz_t = dz_steps[t]
            backend.map_parts(
                self.cell.backpropagate,
                (self.tape[t + 1], self.states[t], carry, d_steps[t, :, :hidden]),
                (dz_t, carry),
                hidden,
            )
            backend.matmul(dz_t[:, reads_state], U_transposed, dh, add=True)
            if self.attention:
                backend.matmul(dz_t[:, reads_input], W_transposed, d_contexts[t], add=True)
                self.attention.look_back(t, d_contexts[t], dh)

        h_before = self.buffers.copy("h", self.tape[:-1, :, :hidden]).reshape(-1, hidden)
        backend.matmul(self.features[:, hidden:].T, dz[:, reads_input], self.W.gradient)
        backend.matmul(h_before.T, dz[:, reads_state], self.U.gradient)
        backend.matmul(self.buffers.ones(len(dz)), dz, self.b.gradient)
        d_words[...] = d_features[:, self.word_columns]
        backend.matmul(dz[:, reads_input], W[: self.word_size].T, d_words, add=True)
        if self.attention:
            self.attention.finish_back(h_before, d_contexts, d_memory)
        else:
            d_memory.fill(0)
        return carry

    def _by_step(self, rows: Array) -> Array:
        return rows.reshape(-1, self.tape.shape[1], rows.shape[1])
