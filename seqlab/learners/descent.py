"""A learner that is a network, trained by gradient descent."""

import itertools
import json
import time
from collections import deque
from collections.abc import Mapping, Sequence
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
from seqlab.learners.recorded_steps import RecordedSteps, shape_of
from seqlab.learners.training import Training

SECONDS_AT_ONCE = 0.1  # of steps with no Python in between, during which Ctrl-C has to wait
NUMBERS_AT_ONCE = 2**17  # of the inputs of those steps


class Buildable(Protocol):
    """What a learner needs of a network's architecture."""

    def build(self, task: TaskInterface, backend: str, seed: int) -> Model | EncoderDecoder: ...

    def smallest(self) -> Self: ...


def _add_share(so_far: Number, gradient: Number, share: Number) -> Number:
    return so_far + share * gradient


def _nan_unless_finite(value: Scalar) -> Scalar:
    """0 if it is finite. An `if` would have to wait for the GPU, and arithmetic does not."""
    return 0.0 * value


def _without_padding(batch: Batch) -> Batch:
    """Lengths that are all full say nothing."""
    is_full = batch.lengths is not None and batch.words is None and batch.lengths.min() == len(batch.inputs)
    return batch._replace(lengths=None) if is_full else batch


class NetworkLearner(Learner):
    def __init__(self, architecture: Buildable, task: Task, training: Training, seed: int) -> None:
        self.architecture = architecture
        self.task = task
        self.training = training
        self.seed = seed
        self.model = architecture.build(task, training.backend, seed)
        self.on_host = self.model.backend.on_host
        self.buffers = Buffers(self.model.backend)
        self.optimiser = OPTIMISERS[training.optimiser](
            self.model.parameters,
            momentum=training.momentum,
            clip=training.clip,
            l1=training.l1,
            l2=training.l2,
            decay=training.decay,
        )
        self.state_size = self.model.body.state_size(task.batch_shapes(1)[0][0])
        # A multiplication and an addition going forward, and twice that going back (Kaplan et al., 2020).
        self.flops_per_token = 6 * (self.model.multiplying_weights + (self.state_size or 0))
        self.batches = task.train_batches(training.batch, seed)
        self.dropout_rng = np.random.default_rng([4, seed])
        self.waiting: list[Batch] = []  # drawn, and not yet learnt from
        self.steps_at_once = 1
        self.recorded = None
        if isinstance(self.model, Model) and self.model.backend.records:
            self.recorded = RecordedSteps(self.model, self.optimiser, self.dropout_rng)

    @property
    def size(self) -> int:
        return self.model.size

    @property
    def finished(self) -> bool:
        return self.steps >= self.training.steps

    def warm_up(self) -> None:
        """Compile the kernels, and measure the peak: parameters, gradients, optimiser state, a batch and its tape."""
        # A tiny model of the same kind goes first, so that the compiler's memory does not count.
        tiny = NetworkLearner(self.architecture.smallest(), self.task, self.training.but(batch=1), self.seed)
        for _ in range(3):  # a step in Python, one that is recorded, and its replay
            tiny.advance(1)
        outside = []

        def use(twin: NetworkLearner) -> None:
            twin.step(self.task.largest_batch(self.training.batch))
            outside.append(twin.model.body.bytes_outside())

        peak = self.model.backend.peak_bytes(
            lambda: NetworkLearner(self.architecture, self.task, self.training, self.seed), use
        )
        self.peak_bytes = peak + sum(outside)

    def advance(self, most: int) -> Sequence[Scalar]:
        started = time.perf_counter()
        batches = self._next_alike(int(min(most, self.steps_at_once, self.optimiser.steps_unattended())))
        losses = None
        if self.recorded and shape_of(batches[0]):
            with np.errstate(all="ignore"):
                losses = self.recorded.take(batches, self.learning_rates(len(batches)))
        if losses is None:
            self.steps_at_once = 1
            return [self.step()]
        self.steps += len(losses)
        self.tokens += len(losses) * batches[0].tokens
        del self.waiting[: len(losses)]
        fit_in_time = SECONDS_AT_ONCE * len(losses) / (time.perf_counter() - started)
        self.steps_at_once = max(1, int(min(fit_in_time, NUMBERS_AT_ONCE / batches[0].inputs.size)))
        return losses.tolist()

    def _next_alike(self, most: int) -> list[Batch]:
        """The next batch, and those after it that have its shape."""
        if not self.waiting or shape_of(self.waiting[0]) == shape_of(self.waiting[-1]):
            self.waiting += map(_without_padding, itertools.islice(self.batches, max(0, most - len(self.waiting))))
        _, alike = next(itertools.groupby(self.waiting[:most], shape_of))
        return list(alike)

    def step(self, batch: Batch | None = None) -> Scalar:
        """One step, in Python."""
        batch = batch or (self.waiting.pop(0) if self.waiting else _without_padding(next(self.batches)))
        with np.errstate(all="ignore"):  # divergence is a result, reported by the caller
            loss = self._learn(batch)
            norm = self.optimiser.step(self.learning_rates(1)[0])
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
        loss = 0.0
        so_far = self.buffers.zeros("so far", *gradient.shape)
        answers = self.task.answers_in(batch)
        for piece in pieces:
            share = self.task.answers_in(piece) / answers
            loss = loss + share * model.learn(piece, self.dropout_rng)
            model.backend.map(_add_share, (so_far, gradient), (gradient if piece is pieces[-1] else so_far,), share)
        return loss

    def learning_rates(self, count: int) -> Array:
        return self.training.learning_rates(self.steps + np.arange(count))

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        return self.model.evaluate(batch)

    def weights(self) -> dict[str, Array]:
        return self.model.weights()

    def load(self, weights: Mapping[str, Array]) -> None:
        self.model.set_weights(weights)

    def snapshot(self) -> dict[str, Array]:
        facts = {"steps": self.steps, "tokens": self.tokens, "dropout": self.dropout_rng.bit_generator.state}
        arrays = prefixed("weights", self.weights()) | prefixed("optimiser", self.optimiser.snapshot())
        arrays |= prefixed("carried", self.model.carried())
        return arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        self.load(unprefixed("weights", snapshot))
        self.model.carry(unprefixed("carried", snapshot))
        facts = json.loads(snapshot["facts"].tobytes())
        self.steps = facts["steps"]
        self.optimiser.restore(unprefixed("optimiser", snapshot), self.steps)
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
