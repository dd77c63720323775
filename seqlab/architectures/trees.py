"""The rival that practitioners reach for. It is in `arch/baselines/trees.py`."""

from seqlab.arch.baselines import trees
from seqlab.architectures.counted import CountedArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.options import Reasons


class Trees(CountedArchitecture):
    name = "trees"
    label = "Trees"
    summary = "gradient-boosted trees on a series' window, or on summary features of a sequence; tuned"
    jobs = ("sequences", "forecasting", "regression")

    def check_job(self, task: Task) -> None:
        super().check_job(task)
        if task.vocabulary:
            raise InputError(f"trees is for numbers, and {task.name} has texts; linear is the simple rival there")

    def unused_on(self, task: Task) -> Reasons:
        return {key: reason for key, reason in super().unused_on(task).items() if key != "length"}

    def empty_model(self, task: TaskInterface, backend: str) -> trees.Trees:
        if task.kind == "forecasting":
            return trees.TreeRegressor(task.outputs, len(task.codec.targets), task.codec.levels)
        if task.loss == "squared":
            return trees.TreeRegressor(outputs=1, targets=1, constant=None)
        return trees.TreeClassifier(max(2, task.outputs))
