"""Everything that decides the outcome of one run."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from seqlab.architectures.base import Architecture
from seqlab.datasets import Task
from seqlab.learners.learner import Learner
from seqlab.learners.training import Training
from seqlab.options import Reasons
from seqlab.settings.task import TaskSettings
from seqlab.settings.task_loading import load_task


@dataclass(frozen=True)
class Settings:
    """`resolve` makes them."""

    task: TaskSettings
    architecture: Architecture
    training: Training
    seed: int
    unused: Reasons = field(default_factory=dict, compare=False)  # fields of those three that do nothing in this run

    def used(self) -> dict[str, Any]:
        """The settings that this run uses, flat."""
        fields = self.task.field_values() | self.architecture.field_values() | self.training.field_values()
        fields = {key: value for key, value in fields.items() if key not in self.unused and value not in (None, ())}
        arguments = self.task.argument_values() | self.architecture.argument_values()
        arguments = {key: value for key, value in arguments.items() if key not in fields}
        return {"arch": self.architecture.name, "seed": self.seed} | fields | arguments

    def but(self, **changes: Any) -> Self:
        """A copy with changes to the seed or to its owners' fields, which are not checked."""
        owners: dict[str, Any] = {"task": self.task, "architecture": self.architecture, "training": self.training}
        for name, owner in owners.items():
            owners[name] = owner.but(**{key: changes[key] for key in changes if key in type(owner).model_fields})
        return replace(self, seed=changes.get("seed", self.seed), **owners)

    def load_task(self) -> Task:
        return self.architecture.view(load_task(self.task))

    def learner(self) -> Learner:
        return self.architecture.learner(self.load_task(), self.training, self.seed)

    def bytes_needed(self) -> int:
        """About how much memory the run takes, having checked that there is as much."""
        lengths = self.task.length, *self.task.test_lengths
        return max(self.architecture.bytes_needed(self.but(length=n).load_task(), self.training) for n in lengths)
