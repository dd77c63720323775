"""The settings of gradient descent."""

from typing import Annotated, Self

from pydantic import Field

from seqlab.arch.backends import BACKENDS
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Task
from seqlab.options import Amount, Options, Reasons, Share, Size, one_of

SCHEDULES = ("constant", "cosine")


class Training(Options):
    backend: Annotated[str, one_of(BACKENDS, "back end")] = Field("cpu", description=", ".join(BACKENDS))
    steps: Size = Field(2000, description="most training steps; or give epochs")
    epochs: Size | None = Field(None, description="passes over the training data, which sets the steps")
    batch: Size = Field(32, description="sequences in a batch")
    optimiser: Annotated[str, one_of(OPTIMISERS, "optimiser")] = Field("adam", description=", ".join(OPTIMISERS))
    learning_rate: float = Field(0.003, gt=0, allow_inf_nan=False, description="at its highest")
    schedule: Annotated[str, one_of(SCHEDULES, "schedule")] = Field(
        "constant", description="of the learning rate: constant, or cosine down to 0"
    )
    momentum: Share = Field(0.9, description="SGD's momentum, or Adam's β₁")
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

    def in_steps(self, task: Task) -> Self:
        """With epochs turned into steps."""
        epoch = task.epoch_steps(self.batch)
        if not (self.epochs and epoch):
            return self
        return self.but(steps=self.epochs * epoch, check_every=self.check_every or epoch)
