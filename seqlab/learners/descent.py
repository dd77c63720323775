"""A learner that is a network, trained by gradient descent."""

import itertools
import json
import math
from collections import deque
from collections.abc import Mapping
from typing import Protocol, Self

import numpy as np

from seqlab.arch import EncoderDecoder, Model
from seqlab.arch.backends import Array, Buffers, Scalar
from seqlab.arch.functions import Number
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.arch.parameters import prefixed, unprefixed
from seqlab.datasets import Batch, Task
from seqlab.datasets.task import TaskInterface
from seqlab.learners.learner import Alignment, Learner
from seqlab.learners.training import Training


class Buildable(Protocol):
    """What a learner needs of a network's architecture."""

    def build(self, task: TaskInterface, backend: str, seed: int) -> Model | EncoderDecoder: ...

    def smallest(self) -> Self: ...


def _add_share(so_far: Number, gradient: Number, share: Number) -> Number:
    return so_far + share * gradient


def _nan_unless_finite(value: Scalar) -> Scalar:
    """0 if it is finite. An `if` would have to wait for the GPU, and arithmetic does not."""
    return 0.0 * value


class NetworkLearner(Learner):
    def __init__(self, architecture: Buildable, task: Task, training: Training, seed: int) -> None:
        self.architecture, self.task, self.training, self.seed = architecture, task, training, seed
        self.model = architecture.build(task, training.backend, seed)
        self.on_host, self.buffers = self.model.backend.on_host, Buffers(self.model.backend)
        self.optimiser = OPTIMISERS[training.optimiser](
            self.model.parameters,
            momentum=training.momentum,
            clip=training.clip,
            l1=training.l1,
            l2=training.l2,
            decay=training.decay,
        )
        self.state_size = self.model.body.state_size(task.batch_shapes(1)[0][0])
        self.batches = task.train_batches(training.batch, seed)
        self.dropout_rng = np.random.default_rng([4, seed])

    @property
    def size(self) -> int:
        return self.model.size

    @property
    def finished(self) -> bool:
        return self.steps >= self.training.steps

    def warm_up(self) -> None:
        """Also measures the peak: parameters, gradients, optimiser state, a batch and its activations."""
        # A tiny model of the same kind goes first, so that the compiler's memory does not count.
        NetworkLearner(self.architecture.smallest(), self.task, self.training.but(batch=1), self.seed).step()
        outside = []

        def use(twin: NetworkLearner) -> None:
            twin.step(self.task.largest_batch(self.training.batch))
            outside.append(twin.model.body.bytes_outside())

        peak = self.model.backend.peak_bytes(
            lambda: NetworkLearner(self.architecture, self.task, self.training, self.seed), use
        )
        self.peak_bytes = peak + sum(outside)

    def step(self, batch: Batch | None = None) -> Scalar:
        batch = batch or next(self.batches)
        with np.errstate(all="ignore"):  # divergence is a result, reported by the caller
            loss = self._learn(batch)
            norm = self.optimiser.step(self.learning_rate())
            loss = loss + _nan_unless_finite(norm)
        self.steps += 1
        self.tokens += batch.tokens
        return loss

    def _learn(self, batch: Batch) -> Scalar:
        """One long text must not make every other as long. The pieces' gradients add up to the batch's."""
        model = self.model
        if len(pieces := self.task.pieces(batch)) == 1:
            return model.learn(batch, self.dropout_rng)
        gradient = model.parameters.gradients
        loss, so_far = 0.0, self.buffers.zeros("so far", *gradient.shape)
        answers = self.task.answers_in(batch)
        for piece in pieces:
            share = self.task.answers_in(piece) / answers
            loss = loss + share * model.learn(piece, self.dropout_rng)
            model.backend.map(_add_share, (so_far, gradient), (gradient if piece is pieces[-1] else so_far,), share)
        return loss

    def learning_rate(self) -> float:
        training = self.training
        if training.schedule == "constant":
            return training.learning_rate
        return training.learning_rate * (1 + math.cos(math.pi * self.steps / training.steps)) / 2

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        return self.model.evaluate(batch)

    def weights(self) -> dict[str, Array]:
        return self.model.weights()

    def load(self, weights: Mapping[str, Array]) -> None:
        self.model.set_weights(weights)

    def snapshot(self) -> dict[str, Array]:
        moments = {str(n): self.model.backend.host(moment) for n, moment in enumerate(self.optimiser.moments)}
        facts = {"steps": self.steps, "tokens": self.tokens, "dropout": self.dropout_rng.bit_generator.state}
        arrays = prefixed("weights", self.weights()) | prefixed("moments", moments)
        arrays |= prefixed("carried", self.model.carried())
        return arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        self.load(unprefixed("weights", snapshot))
        self.model.carry(unprefixed("carried", snapshot))
        for n, moment in enumerate(self.optimiser.moments):
            self.model.backend.put(snapshot[f"moments.{n}"], moment)
        facts = json.loads(snapshot["facts"].tobytes())
        self.steps = self.optimiser.steps = facts["steps"]
        self.tokens, self.dropout_rng.bit_generator.state = facts["tokens"], facts["dropout"]
        deque(itertools.islice(self.batches, self.steps), maxlen=0)  # the stream of batches is replayed, not stored

    def alignment(self) -> Alignment | None:
        if not isinstance(self.model, EncoderDecoder):
            return None
        (written,) = self.model.predict(batch := self.task.showcase())
        weights = self.model.alignment(batch, written)
        if weights is None or not len(written):
            return None
        source, words = self.task.spell(batch.inputs[:, 0], written)
        return source, words, weights.astype(float).round(2).tolist()
