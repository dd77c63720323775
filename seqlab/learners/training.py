"""The settings of gradient descent."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from seqlab.arch.backends import BACKENDS, Array
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Task
from seqlab.errors import InputError
from seqlab.options import Amount, Options, Reasons, Share, Size, one_of

SCHEDULES = ("constant", "cosine", "cooldown")
COOLDOWN = 0.2  # the share of the steps over which that schedule falls to 0 (Hägele et al., 2024)


class Training(Options):
    backend: Annotated[str, one_of(BACKENDS, "back end")] = Field("cpu", description=", ".join(BACKENDS))
    steps: Size = Field(2000, description="most training steps; or give epochs")
    epochs: Size | None = Field(None, description="passes over the training data, which sets the steps")
    tokens_per_parameter: float | None = Field(
        None, gt=0, le=1e6, description="tokens to train on for each parameter, which sets the steps"
    )
    batch: Size = Field(32, description="sequences in a batch")
    optimiser: Annotated[str, one_of(OPTIMISERS, "optimiser")] = Field("adam", description=", ".join(OPTIMISERS))
    learning_rate: float = Field(0.003, gt=0, allow_inf_nan=False, description="at its highest")
    schedule: Annotated[str, one_of(SCHEDULES, "schedule")] = Field(
        "constant",
        description="of the learning rate: constant; cosine, down to 0; or cooldown, constant until the last fifth",
    )
    warmup: Share = Field(0.0, description="share of the steps over which the learning rate rises from 0")
    branches: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        (), description="shares of the steps, such as [0.25, 0.5]: also score what a run of that budget would reach"
    )
    momentum: Share = Field(0.9, description="SGD's momentum, or the others' β₁")
    clip: Amount = Field(1.0, description="largest gradient norm; 0 turns clipping off")
    l1: Amount = Field(0.0, description="penalty on the weights' sizes")
    l2: Amount = Field(0.0, description="penalty on half the weights' squares")
    decay: Amount = Field(0.0, description="weight decay apart from the loss, as in AdamW")
    check_every: Size | None = Field(None, description="steps between validation scores")

    @staticmethod
    def unused(task: Task) -> Reasons:
        if task.epoch_steps(1) is None:
            return {"epochs": f"{task.name} draws new examples for ever, so it has no epochs; give steps"}
        return {}

    def learning_rates(self, steps: Array) -> Array:
        """The learning rates at these steps, which count from 0."""
        rates = np.full(len(steps), self.learning_rate)
        if self.warmup:
            rates *= np.minimum(1, (steps + 1) / (self.warmup * self.steps))
        if self.schedule == "cosine":
            rates *= (1 + np.cos(np.pi * steps / self.steps)) / 2
        if self.schedule == "cooldown":
            rates *= np.clip((self.steps - steps) / (COOLDOWN * self.steps), 0, 1)
        return rates

    def branch(self, share: float) -> tuple[int, Self]:
        """A shorter run with the same warm-up, and the number of its first steps that are the same as this one's."""
        steps = max(1, round(share * self.steps))
        shorter = self.but(steps=steps, warmup=self.warmup * self.steps / steps, branches=())
        return steps - (math.ceil(COOLDOWN * steps) if self.schedule == "cooldown" else 0), shorter

    def completed(self, task: Task) -> Self:
        if self.branches and self.schedule == "cosine":
            raise InputError(
                "branches need schedule = cooldown or constant: a cosine is unlike a shorter one throughout"
            )
        return self._in_steps(task)

    def _in_steps(self, task: Task) -> Self:
        """With epochs turned into steps."""
        epoch = task.epoch_steps(self.batch)
        if not (self.epochs and epoch):
            return self
        return self.but(steps=self.epochs * epoch, check_every=self.check_every or epoch)
