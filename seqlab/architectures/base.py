"""What every architecture is. Its fields are its own settings."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.learners.learner import Learner
from seqlab.learners.training import Training
from seqlab.options import Options, Reasons, Values


class Architecture(Options, ABC):
    name: ClassVar[str]  # as in `--arch`
    label: ClassVar[str]  # of its column
    summary: ClassVar[str]
    jobs: ClassVar[tuple[str, ...]] = ()  # the kinds of task that it is for, if not all
    is_network: ClassVar[bool] = True  # whether it learns by gradient descent
    rates_below_usual: ClassVar[int] = 0  # how far down the list of learning rates a search with a lag starts

    # By kind of task or by task, as in `settings/defaults.toml`.
    defaults: ClassVar[Mapping[str, Values]] = {}  # for settings that are part of what it is
    suggested: ClassVar[Mapping[str, Values]] = {}  # what `seqlab train` adds. Tuning never reads these

    @property
    def library(self) -> str:
        """Whose code does its work, and so whose speed is measured."""
        return "PyTorch" if self.own_code() else "seqlab"

    def setting_descriptions(self) -> dict[str, str]:
        """Its fields that are settings, and its cell's arguments."""
        return self.descriptions() | {argument.name: argument.description for argument in self.arguments}

    def defaults_for(self, profile: str) -> Values:
        return self.defaults.get(profile, {})

    def suggested_for(self, profile: str, alone: bool) -> Values:
        """In a study, a built-in cell must get nothing that a user's copy of it would not."""
        return self.suggested.get(profile, {})

    def arguments_for(self, task: Task) -> Values:
        """Defaults for its cell's arguments that follow from the task."""
        return {}

    def initialisations(self) -> dict[str, Values]:
        """The initialisations that it allows, the usual one first, each with any defaults that go with it."""
        return {}

    def distinct_initialisations(self) -> list[str]:
        """The initialisations that tuning tries."""
        return list(self.initialisations())

    def check_job(self, task: Task) -> None:
        if self.jobs and task.kind not in self.jobs:
            jobs = " and ".join(self.jobs)
            raise InputError(f"{self.name} is for {jobs} tasks, and {task.name} is a {task.kind} task")

    def unused_on(self, task: Task) -> Reasons:
        """The settings that mean nothing on this task."""
        return {}

    def unused_as_set(self) -> Reasons:
        """The settings that its other settings make pointless."""
        return {}

    def completed(self, task: Task) -> Self:
        """With its settings checked against each other, and whatever follows from them worked out."""
        return self

    def overruled(self, given: Values) -> Reasons:
        """The settings among `given` that the completed architecture could not keep to."""
        return {}

    def view(self, task: Task) -> Task:
        """The task as it reads it: the same examples in the same batches."""
        return task

    def identity(self) -> Any:
        """What decides its scores besides its settings and seqlab's code."""
        return self.name

    def own_code(self) -> list[str]:
        """The fingerprints of the user's PyTorch modules, whose classes a worker needs in order to build it."""
        return []

    def with_classes(self, given: Sequence[Any]) -> Self:
        """A saved model with the classes of its PyTorch modules. Its file holds no code, so loading it runs none."""
        if given:
            raise InputError(f"this {self.name} needs no class to be loaded, so leave arch out")
        return self

    @abstractmethod
    def empty_model(self, task: TaskInterface, backend: str) -> Any:
        """The model, with no weights yet."""

    @abstractmethod
    def learner(self, task: Task, training: Training, seed: int) -> Learner: ...

    @abstractmethod
    def bytes_needed(self, task: Task, training: Training) -> int:
        """About how much memory a run takes, having checked that there is as much."""
