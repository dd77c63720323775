"""A model is input encoding → body → head. Any body goes with any head."""

from collections.abc import Mapping

import numpy as np

from seqlab.arch import checks
from seqlab.arch.backends import Array, Buffers, Scalar
from seqlab.arch.bodies.body import Body, Layout
from seqlab.arch.functions import product
from seqlab.arch.models.network import Examples, Network
from seqlab.arch.padding import real_steps
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dropout import Dropout
from seqlab.arch.parts.encoders import Encoder
from seqlab.arch.parts.heads import Head
from seqlab.errors import InputError

READOUTS = ("last", "steps", "pooled")  # one answer after the last step; one at each step; one from the steps' mean


class Model(Network):
    def __init__(self, encoder: Encoder, body: Body, head: Head, readout: str, dropout: float = 0.0) -> None:
        self.encoder, self.body, self.head = encoder, body, head
        self.readout = checks.known(readout, READOUTS, "readout")
        self.backend = encoder.backend
        self.buffers = Buffers(encoder.backend)
        # Dropout is for learnt features: on a task's raw inputs it would change the task.
        self.input_dropout = Dropout(self.backend, dropout if encoder.learns else 0.0)
        self.output_dropout = Dropout(self.backend, dropout)
        self._carried: dict[str, Array] = {}
        self.steps_read: dict[str, int] = {}

    def named_parameters(self) -> dict[str, Parameter]:
        return {
            **prefixed("encoder", self.encoder.parameters()),
            **prefixed("body", self.body.parameters()),
            **prefixed("head", self.head.parameters()),
        }

    @property
    def multiplying_weights(self) -> int:
        """An embedding is only looked up, unless the head uses it too."""
        looked_up = [] if getattr(self.encoder, "tied", False) else self.encoder.parameters().values()
        return self.size - sum(parameter.size for parameter in looked_up)

    def numbers_held(self, steps: int, batch: int, answered: int | None) -> int:
        answers = batch if self.readout == "last" else batch * (answered or steps)
        features = 3 * (steps * batch * self.encoder.size + answers * self.body.output_size)
        return features + self.body.numbers_held(steps, batch, answers) + self.head.numbers_held(answers)

    def initialise_parts(self, rng: np.random.Generator, init: str, horizon: int | None, prior: Array | None) -> None:
        self.encoder.initialise(rng)
        self.body.initialise(rng, init, horizon)
        self.head.initialise(rng, prior)

    def learn(self, batch: Examples, rng: np.random.Generator | None = None) -> Scalar:
        return self._learn(batch, rng, self.encoder.learns)[0]

    def input_gradient(self, batch: Examples) -> Array:
        _, dx = self._learn(batch, None, True)
        assert dx is not None
        return self.backend.host(dx).reshape(self.layout.steps, self.layout.batch, -1).copy()

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        features = self._features(batch, "evaluating", None)
        return self.head.evaluate(features, self.head.check(batch.targets, len(features)))

    def predict(self, batch: Examples) -> Array:
        return self.head.predict(self._features(batch, "evaluating", None))

    def probabilities(self, batch: Examples) -> Array:
        """(answers, classes)."""
        return self.head.probabilities(self._features(batch, "evaluating", None))

    def carried(self) -> dict[str, Array]:
        return {"state": self.backend.host(self._carried["learning"]), "read": np.array([self.steps_read["learning"]])}

    def carry(self, carried: Mapping[str, Array]) -> None:
        self._carried["learning"] = self.buffers.copy("learning", carried["state"])
        self.steps_read["learning"] = int(carried["read"][0])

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
        read = self.steps_read.get(stream, 0) if batch.continues else 0
        layout = self._layout(batch, steps, size)._replace(read=read, learning=stream == "learning")
        self.steps_read[stream] = read + steps
        return self.features(inputs, layout, self._state(stream, layout.batch, batch.continues), rng)

    def features(self, inputs: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        """What the head reads, from checked inputs. `state` advances."""
        self.layout = layout
        x = self.input_dropout.forward(self.encoder.forward(inputs, layout.lengths), rng)
        features = self.body.forward(x, layout, state, rng)
        if self.readout == "pooled":
            features = self._pool(features)
        return self.output_dropout.forward(features, rng)

    def _layout(self, batch: Examples, steps: int, size: int) -> Layout:
        lengths = checks.sequence_lengths(batch.lengths, steps, size)
        if self.readout == "last":
            return Layout(steps, size, lengths, last=True)
        wanted = None if lengths is None else real_steps(lengths, steps)
        if batch.due is not None:
            due = checks.shaped("due", batch.due, time=steps, batch=size).astype(bool, copy=False)
            wanted = due if wanted is None else due & wanted
        if wanted is not None and not wanted.any():
            raise InputError("the batch has no step at which an answer is due")
        return Layout(steps, size, lengths, None if wanted is None else np.flatnonzero(wanted))

    def _state(self, stream: str, batch: int, continues: bool) -> Array:
        """Truncated BPTT: a batch that continues the last one starts from its final state, but no gradient crosses."""
        shape = self.body.state_shape(batch)
        if not continues:
            self._carried[stream] = self.buffers.zeros(stream, *shape)
        elif stream not in self._carried or self._carried[stream].shape != shape:
            raise InputError("a batch can only continue an earlier batch of as many sequences")
        return self._carried[stream]

    def _pool(self, features: Array) -> Array:
        rows, batch = self.layout.rows, self.layout.batch
        self._owners = (np.arange(len(features)) if rows is None else rows) % batch
        shares = 1 / np.maximum(np.bincount(self._owners, minlength=batch), 1)
        self._shares = self.buffers.copy("shares", np.broadcast_to(shares[:, None], (batch, features.shape[1])))
        pooled = self.buffers.zeros("pooled", *self._shares.shape)
        self.backend.scatter_add(features, self._owners, pooled)
        self.backend.map(product, (pooled, self._shares), (pooled,))
        return pooled

    def _unpool(self, d_pooled: Array) -> Array:
        self.backend.map(product, (d_pooled, self._shares), (d_pooled,))
        d_features = self.buffers.get("d_steps", len(self._owners), d_pooled.shape[1])
        self.backend.gather(d_pooled, self._owners, d_features)
        return d_features
