"""The baseline that ignores its input."""

from seqlab.arch import baselines
from seqlab.architectures.counted import CountedArchitecture
from seqlab.datasets.task import TaskInterface


class Majority(CountedArchitecture):
    name = "majority"
    label = "Majority"
    summary = "always the commonest label"
    jobs = ("classification", "sequences", "tagging")

    def empty_model(self, task: TaskInterface, backend: str) -> baselines.Majority:
        return baselines.Majority(max(2, task.outputs), at_every_step=task.readout == "steps")
