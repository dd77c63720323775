"""The n-gram language model. It is in `arch/baselines/kneser_ney.py`."""

from pydantic import Field

from seqlab.arch.baselines import KneserNey
from seqlab.arch.checks import fits_in_memory
from seqlab.architectures.counted import CountedArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.learners.training import Training

BYTES = 45  # at the peak, for each token and order


class KN5(CountedArchitecture):
    name = "kn5"
    label = "KN5"
    summary = "modified Kneser-Ney 5-gram language model"
    jobs = ("text",)

    order: int = Field(5, ge=1, le=20, description="of the n-gram model")

    def empty_model(self, task: TaskInterface, backend: str) -> KneserNey:
        return KneserNey(task.outputs, self.order, task.sentence_end)

    def bytes_needed(self, task: Task, training: Training) -> int:
        tokens = (task.epoch_steps(1) or 0) * task.length
        fits_in_memory(f"{self.name} on {task.name}", needed := tokens * self.order * BYTES)
        return needed
