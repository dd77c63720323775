"""A model is input encoding → body → head. Any body goes with any head."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backend import Array, Buffers, Scalar
from seqlab.arch.body import Body, Layout
from seqlab.arch.dropout import Dropout
from seqlab.arch.encoders import Encoder
from seqlab.arch.functions import Number
from seqlab.arch.heads import Head
from seqlab.arch.parameters import Parameter, Parameters, prefixed

READOUTS = ("last", "steps", "pooled")  # one answer after the last step; one at each step; one from the steps' mean


class Examples(Protocol):
    """What a model reads. `seqlab.datasets.Batch` is one, and says what each field holds."""

    @property
    def inputs(self) -> Array: ...
    @property
    def targets(self) -> Array: ...
    @property
    def lengths(self) -> Array | None: ...
    @property
    def due(self) -> Array | None: ...
    @property
    def continues(self) -> bool: ...


def _product(a: Number, b: Number) -> Number:
    return a * b


class Model:
    """It can be measured (`size`, `bytes_needed`) as soon as it is made; `initialise` gives it memory and values."""

    parameters: Parameters

    def __init__(self, encoder: Encoder, body: Body, head: Head, readout: str, dropout: float = 0.0) -> None:
        self.encoder, self.body, self.head = encoder, body, head
        self.readout = checks.known(readout, READOUTS, "readout")
        self.backend, self.buffers = encoder.backend, Buffers(encoder.backend)
        # Dropout is for learnt features: on a task's raw inputs it would change the task.
        self.input_dropout = Dropout(self.backend, dropout if encoder.learns else 0.0)
        self.output_dropout = Dropout(self.backend, dropout)
        self._carried: dict[str, Array] = {}

    def named_parameters(self) -> dict[str, Parameter]:
        return {
            **prefixed("encoder", self.encoder.parameters()),
            **prefixed("body", self.body.parameters()),
            **prefixed("head", self.head.parameters()),
        }

    @property
    def size(self) -> int:
        return sum(parameter.size for parameter in self.named_parameters().values())

    def bytes_needed(self, steps: int, batch: int, answered: int | None = None) -> int:
        """An estimate, on the high side, of what training on batches of this shape holds.

        `answered` is how many steps of a sequence have an answer, if not all.
        """
        tokens = steps * batch
        answers = batch if self.readout == "last" else batch * (answered or steps)
        features = 3 * (tokens * self.encoder.size + answers * self.body.output_size)
        # Values, gradients, two moments, the best values so far, and the back end's packed and partial copies.
        weights = 8 * self.size
        numbers = weights + features + self.body.numbers_held(steps, batch, answers) + self.head.numbers_held(answers)
        return numbers * self.backend.dtype.itemsize + 3 * tokens * np.dtype(np.intp).itemsize

    def initialise(
        self, rng: np.random.Generator, init: str = "uniform", horizon: int | None = None, prior: Array | None = None
    ) -> None:
        self.parameters = Parameters(self.backend, self.named_parameters())
        with self.parameters.on_host():
            self.encoder.initialise(rng)
            self.body.initialise(rng, init, horizon)
            self.head.initialise(rng, prior)

    def learn(self, batch: Examples, rng: np.random.Generator | None = None) -> Scalar:
        """Return the mean loss of the batch's answers, and leave its gradient in `parameters`. `rng` draws dropout."""
        return self._learn(batch, rng, self.encoder.learns)[0]

    def input_gradient(self, batch: Examples) -> Array:
        """The loss's gradient at each step's encoded input: (time, batch, features)."""
        _, dx = self._learn(batch, None, True)
        assert dx is not None
        return self.backend.host(dx).reshape(self.layout.steps, self.layout.batch, -1).copy()

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        """Each answer's loss, and the answers."""
        features = self._features(batch, "evaluating", None)
        return self.head.evaluate(features, self.head.check(batch.targets, len(features)))

    def predict(self, batch: Examples) -> Array:
        return self.head.predict(self._features(batch, "evaluating", None))

    def probabilities(self, batch: Examples) -> Array:
        """(answers, classes)."""
        return self.head.probabilities(self._features(batch, "evaluating", None))

    def weights(self) -> dict[str, Array]:
        return self.parameters.copy_out()

    def load(self, weights: Mapping[str, Array]) -> None:
        self.parameters = Parameters(self.backend, self.named_parameters())
        self.parameters.load(weights)

    def carried_state(self, batch: int) -> Array:
        """What the next training batch of this size would continue from, to read or to set."""
        shape = self.body.state_shape(batch)
        return self._state("learning", batch, "learning" in self._carried and self._carried["learning"].shape == shape)

    def _learn(self, batch: Examples, rng: np.random.Generator | None, to_inputs: bool) -> tuple[Scalar, Array | None]:
        features = self._features(batch, "learning", rng)
        d_features = self.buffers.get("d_features", *features.shape)
        loss = self.head.learn(features, self.head.check(batch.targets, len(features)), d_features, 1 / len(features))
        d_features = self.output_dropout.backward(d_features)
        if self.readout == "pooled":
            d_features = self._unpool(d_features)
        dx = self.buffers.get("dx", self.layout.steps * self.layout.batch, self.encoder.size) if to_inputs else None
        self.body.backward(d_features, dx)
        if dx is not None:
            self.encoder.backward(self.input_dropout.backward(dx))
        return loss, dx

    def _features(self, batch: Examples, stream: str, rng: np.random.Generator | None) -> Array:
        inputs, steps, size = self.encoder.check(batch.inputs)
        layout = self.layout = self._layout(batch, steps, size)
        x = self.input_dropout.forward(self.encoder.forward(inputs, layout.lengths), rng)
        features = self.body.forward(x, layout, self._state(stream, layout.batch, batch.continues), rng)
        if self.readout == "pooled":
            features = self._pool(features)
        return self.output_dropout.forward(features, rng)

    def _layout(self, batch: Examples, steps: int, size: int) -> Layout:
        lengths = checks.sequence_lengths(batch.lengths, steps, size)
        if self.readout == "last":
            return Layout(steps, size, lengths, last=True)
        wanted = None if lengths is None else np.arange(steps)[:, None] < lengths
        if batch.due is not None:
            due = checks.shaped("due", batch.due, time=steps, batch=size).astype(bool, copy=False)
            wanted = due if wanted is None else due & wanted
        if wanted is not None and not wanted.any():
            raise ValueError("the batch has no step at which an answer is due")
        return Layout(steps, size, lengths, None if wanted is None else np.flatnonzero(wanted))

    def _state(self, stream: str, batch: int, continues: bool) -> Array:
        """Truncated BPTT: a batch that continues the last one starts from its final state, but no gradient crosses."""
        shape = self.body.state_shape(batch)
        if not continues:
            self._carried[stream] = self.buffers.zeros(stream, *shape)
        elif stream not in self._carried or self._carried[stream].shape != shape:
            raise ValueError("a batch can only continue an earlier batch of as many sequences")
        return self._carried[stream]

    def _pool(self, features: Array) -> Array:
        rows, batch = self.layout.rows, self.layout.batch
        self._owners = (np.arange(len(features)) if rows is None else rows) % batch
        shares = 1 / np.maximum(np.bincount(self._owners, minlength=batch), 1)
        self._shares = self.buffers.copy("shares", np.broadcast_to(shares[:, None], (batch, features.shape[1])))
        pooled = self.buffers.zeros("pooled", *self._shares.shape)
        self.backend.scatter_add(features, self._owners, pooled)
        self.backend.map(_product, (pooled, self._shares), (pooled,))
        return pooled

    def _unpool(self, d_pooled: Array) -> Array:
        self.backend.map(_product, (d_pooled, self._shares), (d_pooled,))
        d_features = self.buffers.get("d_steps", len(self._owners), d_pooled.shape[1])
        self.backend.gather(d_pooled, self._owners, d_features)
        return d_features
