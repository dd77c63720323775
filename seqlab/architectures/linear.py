"""The simple alternatives to a network. They are in `arch/baselines/linear.py`."""

from typing import Self

from pydantic import Field

from seqlab.arch.baselines import linear
from seqlab.architectures.counted import CountedArchitecture
from seqlab.datasets import Forecasting, Task
from seqlab.datasets.jobs.series import WINDOW_SCALE
from seqlab.datasets.task import TaskInterface
from seqlab.options import Reasons


class Linear(CountedArchitecture):
    name = "linear"
    label = "Linear"
    summary = "logistic regression on TF-IDF or on the numbers, or ridge regression; tuned"
    jobs = ("classification", "sequences", "regression", "forecasting")

    def unused_on(self, task: Task) -> Reasons:
        return {key: reason for key, reason in super().unused_on(task).items() if key != "length"}

    def empty_model(self, task: TaskInterface, backend: str) -> linear.Linear:
        if task.kind == "forecasting":
            return linear.Ridge(task.codec.levels)
        classes = 0 if task.loss == "squared" else max(2, task.outputs)
        if task.vocabulary:
            return linear.TextLogistic(classes, task.vocabulary)
        return linear.SequenceLogistic(classes, task.length)


class Seasonal(CountedArchitecture):
    name = "seasonal"
    label = "Seasonal"
    summary = "the value one season ago"
    jobs = ("forecasting",)

    season: int | None = Field(None, ge=1, le=100_000, description="steps in a season; by default, found in the data")

    def completed(self, task: Task) -> Self:
        assert isinstance(task, Forecasting)
        return self.but(season=self.season or task.likely_season())

    def view(self, task: Task) -> Task:
        return task.with_window(self.season) if self.season and isinstance(task, Forecasting) else task

    def empty_model(self, task: TaskInterface, backend: str) -> linear.Seasonal:
        return linear.Seasonal(task.length, task.codec.ahead, task.codec.targets, WINDOW_SCALE)
