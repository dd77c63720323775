"""The base of architectures that are fitted by counting or by a solver, not by gradient descent."""

from abc import abstractmethod

from seqlab.arch.baselines import Counted
from seqlab.architectures.base import Architecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.learners.counting import CountingLearner
from seqlab.learners.training import Training
from seqlab.options import Reasons


class CountedArchitecture(Architecture):
    is_network = False

    @abstractmethod
    def empty_model(self, task: TaskInterface, backend: str) -> Counted: ...

    def unused_on(self, task: Task) -> Reasons:
        return dict.fromkeys([*Training.descriptions(), "length"], f"{self.name} is not trained by gradient descent")

    def learner(self, task: Task, training: Training, seed: int) -> CountingLearner:
        return CountingLearner(self.empty_model(task, "cpu"), task)

    def bytes_needed(self, task: Task, training: Training) -> int:
        return 0
