"""Many training steps with no Python in between.

A step whose shapes have come before is run once more in Python while the back end records its kernel calls. The
recording then runs on a whole stack of batches. Only the batch, the optimiser's factors and dropout's seeds change.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from seqlab.arch import Model
from seqlab.arch.backends import Array, Recording
from seqlab.arch.bodies.body import Layout
from seqlab.arch.optimisers import Optimiser
from seqlab.arch.parts.heads import LinearHead
from seqlab.datasets import Batch

MOST_SHAPES = 256  # that are remembered


def shape_of(batch: Batch) -> Hashable:
    """Batches for which this is equal make the same kernel calls. It is None for one that can match no other."""
    if batch.lengths is not None or batch.words is not None:
        return None
    return batch.inputs.shape, batch.targets.shape, batch.continues, batch.due is None


class RecordedStep(NamedTuple):
    recording: Recording
    inputs: Array  # the arrays that its kernels read
    targets: Array
    rows: Array | None  # at which answers are due
    losses: Array  # and write


class RecordedSteps:
    def __init__(self, model: Model, optimiser: Optimiser, dropout_rng: np.random.Generator) -> None:
        self.model, self.optimiser, self.dropout_rng = model, optimiser, dropout_rng
        self.seen: set[Hashable] = set()
        self.never: set[Hashable] = set()  # shapes whose batches the host has to work on
        self.steps: dict[Hashable, RecordedStep] = {}
        self.regrown = 0
        self.takes_any_rows = not model.body.reads_rows_on_host and model.readout != "pooled"

    def take(self, batches: Sequence[Batch], learning_rates: Array) -> Array | None:
        """Learn from some of the first of these batches, which have one shape, and return each one's loss.

        None means that no step was taken, since the first needs Python.
        """
        model = self.model
        first = batches[0]
        shape = shape_of(batches[0])
        steps, size = first.inputs.shape[:2]
        read = model.steps_read.get("learning", 0) if first.continues else 0
        wait = model.body.repeats_after(Layout(steps, size))
        if wait is None or (first.continues and read < wait) or not self._has_come_before(shape):
            return None
        if (step := self.steps.get(shape)) is None or (step.recording.seeks and first.continues):
            batches = batches[:1]
        inputs = model.encoder.for_kernels(np.array([batch.inputs for batch in batches]))
        targets = model.head.for_kernels(np.array([batch.targets for batch in batches]))
        if inputs is None or targets is None:
            self.never.add(shape)
            return None
        factors = self.optimiser.factors_ahead(learning_rates[: len(batches)]).astype(model.backend.dtype)
        if step is None:
            return self._record(shape, first._replace(inputs=inputs[0], targets=targets[0]), factors)

        fed = [(step.inputs, inputs), (step.targets, targets), (self.optimiser.factors, factors)]
        if step.rows is not None:
            due = np.array([batch.due for batch in batches], bool).reshape(len(batches), -1)
            if (due.sum(axis=1) != len(step.rows)).any():
                return None
            rows = (np.flatnonzero(due) % due.shape[1]).reshape(len(batches), -1)
            if not self.takes_any_rows and (rows != step.rows).any():
                self.never.add(shape)
                return None
            fed.append((step.rows, rows))
        seeds = self.dropout_rng.integers(2**32, size=(len(batches), len(step.recording.seeds)))
        fed += zip(step.recording.seeds, seeds.T.astype(np.intp, order="C"))
        for seek in step.recording.seeks:
            seek(read)
        losses = np.empty((len(batches), len(step.losses)), model.backend.dtype)
        taken = step.recording.run_many(fed, [(step.losses, losses)], watched=self.optimiser.norm)
        model.steps_read["learning"] = read + taken * steps if first.continues else steps
        return self._counted(losses[:taken].sum(axis=1))

    def _has_come_before(self, shape: Hashable) -> bool:
        if self.regrown != self.model.backend.regrown:  # so that the buffers that were outgrown can be freed
            self.steps.clear()
            self.regrown = self.model.backend.regrown
        if shape not in self.seen and len(self.seen) < MOST_SHAPES:
            self.seen.add(shape)
            return False
        return shape in self.seen and shape not in self.never

    def _record(self, shape: Hashable, batch: Batch, factors: Array) -> Array:
        model = self.model
        head = self.model.head
        assert isinstance(head, LinearHead)

        def step() -> None:
            model.learn(batch, self.dropout_rng)
            self.optimiser.update()

        model.backend.put(factors, self.optimiser.factors)
        recording = model.backend.record(step)
        self.steps[shape] = RecordedStep(recording, batch.inputs, batch.targets, model.layout.rows, head.block_losses)
        return self._counted(head.block_losses.sum(axis=0))

    def _counted(self, losses: Array) -> Array:
        self.optimiser.count_steps(len(losses))
        if not np.isfinite(self.optimiser.norm[0, 0]):
            losses[-1] = np.nan
        return losses
