"""An encoder-decoder (Sutskever, Vinyals and Le, 2014).

Without attention, all that the decoder knows of the source is its first state: one vector, however long the source.
In training it is fed the right words, not its own (teacher forcing).
"""

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array, Buffers, Indices, Scalar
from seqlab.arch.bodies.body import Body, Layout
from seqlab.arch.cells import Cell
from seqlab.arch.models.network import Examples, Network
from seqlab.arch.models.seq2seq.decoder import Decoder
from seqlab.arch.models.seq2seq.pointer import PointerHead
from seqlab.arch.models.seq2seq.search import beam_search
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.encoders import Embedding
from seqlab.arch.parts.heads import SoftmaxHead
from seqlab.errors import InputError

END, UNKNOWN = 0, 1  # ids in every vocabulary of pairs. END also stands before the first word


class EncoderDecoder(Network):
    """A batch's targets are one array of ids for each sequence. Ids past the vocabulary are words that it lacks."""

    def __init__(
        self,
        encoder: Embedding,
        body: Body,
        cell: Cell,
        hidden_size: int,
        longest: int,
        attention: bool = True,
        pointer: bool = False,
        beam: int = 1,
        dropout: float = 0.0,
    ) -> None:
        """`longest` is the most words to write, unless the source has more."""
        backend = self.backend = encoder.backend
        self.encoder = encoder
        self.body = body
        self.buffers = Buffers(backend)
        self.longest = longest
        self.beam = beam
        self.words = Embedding(backend, encoder.vocabulary, encoder.size)
        self.decoder = Decoder(backend, cell, encoder.size, hidden_size, body.output_size, attention or pointer)
        self.bridge = Dense(backend, 2 * body.output_size, self.decoder.state_size, "tanh")
        self.output = Dense(backend, self.decoder.output_size, hidden_size, "tanh")
        self.head = (PointerHead if pointer else SoftmaxHead)(backend, hidden_size, encoder.vocabulary)
        self.source_dropout, self.word_dropout, self.output_dropout = (Dropout(backend, dropout) for _ in range(3))

    def named_parameters(self) -> dict[str, Parameter]:
        named: dict[str, Parameter] = {}
        for part in ("encoder", "body", "bridge", "words", "decoder", "output", "head"):
            named |= prefixed(part, getattr(self, part).parameters())
        return named

    def initialise_parts(self, rng: np.random.Generator, init: str, horizon: int | None, prior: Array | None) -> None:
        for part in (self.encoder, self.bridge, self.words, self.output):
            part.initialise(rng)
        self.body.initialise(rng, init, horizon)
        self.decoder.initialise(rng, init, horizon)
        self.head.initialise(rng, prior)

    def numbers_held(self, steps: int, batch: int, answered: int | None) -> int:
        source = (
            self.body.numbers_held(steps, batch, steps * batch) + steps * batch * self.beam * 10 * self.body.output_size
        )
        return source + (self.longest + 1) * batch * (8 * self.decoder.output_size + self.head.outputs + 4 * steps)

    def learn(self, batch: Examples, rng: np.random.Generator | None = None) -> Scalar:
        backend, decoder = self.backend, self.decoder
        sources, lengths, memory, state = self._encode(batch, rng, learning=True)
        counts = np.array([len(target) + 1 for target in batch.targets])
        real = np.arange(counts.max())[:, None] < counts
        right = np.full((len(real) + 1, len(counts)), END)
        right[1:].T[real.T] = np.concatenate([np.append(target, END) for target in batch.targets])
        decoder.start(state, memory, lengths, len(real))
        all_features = decoder.forward(
            self.word_dropout.forward(self.words.forward(self._known(right[:-1]), None), rng)
        )
        rows = np.flatnonzero(real)
        targets = right[1:][real]
        features = self.output_dropout.forward(self.output.forward(self._rows("features", all_features, rows)), rng)

        d_features = self.buffers.get("d_features", *features.shape)
        if decoder.attention:
            decoder.attention.start_back()
        if isinstance(self.head, PointerHead) and decoder.attention:
            attention = self._rows("attention", decoder.attention.weights.reshape(-1, len(sources)), rows)
            seen = sources.T[rows % len(counts)]
            targets = np.where((seen == targets[:, None]).any(axis=1), targets, self._known(targets))
            loss = self.head.learn_to_point(features, targets, attention, seen, d_features, 1 / len(rows))
            backend.scatter_add(attention, rows, decoder.attention.d_weights.reshape(-1, len(sources)))
        else:
            loss = self.head.learn(features, self._known(targets), d_features, 1 / len(rows))

        d_real = self.buffers.get("d_real", *self.output.x.shape)
        d_all = self.buffers.zeros("d_all", *all_features.shape)
        self.output.backward(self.output_dropout.backward(d_features), d_real)
        backend.scatter_add(d_real, rows, d_all)
        d_words = self.buffers.get("d_words", len(d_all), self.words.size)
        d_memory = self.buffers.get("d_memory", *memory.shape)
        d_state = decoder.backward(d_all, d_words, d_memory)
        self.words.backward(self.word_dropout.backward(d_words))
        self._encode_back(d_state, d_memory)
        return loss

    def input_gradient(self, batch: Examples) -> Array:
        self.learn(batch)
        return self.backend.host(self.dx).reshape(self.layout.steps, self.layout.batch, -1).copy()

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        """What it writes unaided; and no losses, but for a NaN if it has diverged."""
        written = self.predict(batch)
        diverged = not np.isfinite(float(self.decoder.states.sum()))
        return np.array([np.nan if diverged else 0.0]), written

    def predict(self, batch: Examples) -> Array:
        """An array of ids for each sequence."""
        sources, lengths, memory, state = self._encode(batch, None)
        copies = np.arange(len(lengths)).repeat(self.beam)
        decoder = self.decoder
        memory = self._rows("beam memory", memory, (len(lengths) * np.arange(len(sources))[:, None] + copies).ravel())
        decoder.start(self._rows("beam state", state, copies), memory, lengths[copies], steps=1)
        decoder.states[1] = decoder.states[0]

        def next_words(parents: Indices, words: Indices) -> Array:
            self.backend.gather(decoder.states[1], parents, decoder.states[0])
            features = self.output.forward(decoder.forward(self.words.forward(self._known(words[None]), None)))
            if isinstance(self.head, PointerHead) and decoder.attention:
                looks = self.backend.host(decoder.attention.weights[0])
                p = self.head.pointing_probabilities(features, looks, sources.T[copies])
            else:
                p = self.head.probabilities(features)
            p[:, UNKNOWN] = 0  # it stands for many rare words, so it is often the likeliest, and never right
            return p

        written = beam_search(next_words, len(lengths), self.beam, END, np.maximum(self.longest, lengths) + 1)
        return np.fromiter(written, object, len(written))

    def alignment(self, batch: Examples, written: Array) -> Array | None:
        """(words written, source): where the attention lay, for a batch of one sequence."""
        if not self.decoder.attention:
            return None
        _, lengths, memory, state = self._encode(batch, None)
        self.decoder.start(state, memory, lengths, len(written) + 1)
        self.decoder.forward(self.words.forward(self._known(np.append(END, written)[:, None]), None))
        return self.backend.host(self.decoder.attention.weights)[:-1, 0].copy()

    def _encode(
        self, batch: Examples, rng: np.random.Generator | None, learning: bool = False
    ) -> tuple[Array, Indices, Array, Array]:
        """The source's ids and lengths, the encoder's output at every step, and the decoder's first state."""
        sources, steps, size = self.encoder.check(batch.inputs)
        lengths = checks.sequence_lengths(np.full(size, steps) if batch.lengths is None else batch.lengths, steps, size)
        if lengths is None or not lengths.all():
            raise InputError("every source needs at least one token")
        self.layout = layout = Layout(steps, size, lengths, learning=learning)
        sources = np.where(layout.real_steps(), sources, END).astype(np.intp)
        x = self.source_dropout.forward(self.encoder.forward(self._known(sources), lengths), rng)
        memory = self.body.forward(x, layout, self.buffers.zeros("state", *self.body.state_shape(size)), rng)
        self.ends = np.column_stack([np.arange(size), layout.last_rows()]).ravel()  # where the two directions finish
        return sources, lengths, memory, self.bridge.forward(self._rows("ends", memory, self.ends).reshape(size, -1))

    def _encode_back(self, d_state: Array, d_memory: Array) -> None:
        d_ends = self.buffers.get("d_ends", *self.bridge.x.shape)
        self.dx = self.buffers.get("dx", len(d_memory), self.encoder.size)
        self.bridge.backward(d_state, d_ends)
        self.backend.scatter_add(d_ends.reshape(len(self.ends), -1), self.ends, d_memory)
        self.body.backward(d_memory, self.dx)
        self.encoder.backward(self.source_dropout.backward(self.dx))

    def _known(self, ids: Array) -> Array:
        return np.where(ids < self.encoder.vocabulary, ids, UNKNOWN)

    def _rows(self, name: str, table: Array, rows: Indices) -> Array:
        self.backend.gather(table, rows, picked := self.buffers.get(name, len(rows), table.shape[1]))
        return picked
