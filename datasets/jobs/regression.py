"""Regression: one number for each text or sequence, such as a machine's remaining life.

input   0.9 0.8 0.8 0.6        input   0.4 0.3 0.1
answer               31        answer            4
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqlab.datasets.jobs.classification import Classification, LabelledTask, Target
from seqlab.datasets.jobs.number_sequences import SequenceClassification, Sequences
from seqlab.datasets.metrics import MAE, MSE, RMSE, Answers
from seqlab.datasets.task import Split
from seqlab.datasets.text.labelled import Labelled
from seqlab.errors import InputError


class Regression(LabelledTask):
    """The inputs are read as for classification. A model learns the number in units of its standard deviation."""

    kind = "regression"
    loss = "squared"
    outputs = 1
    metric = MSE
    baseline_name = "mean of the training examples"
    other_metrics = (RMSE, MAE)

    def number_labels(self, name: str, given: Mapping[Split, Sequence[str]]) -> list[str]:
        numbers = {split: np.array(values, float)[:, None] for split, values in given.items()}
        if not numbers["train"].std():
            raise InputError(f"every training example of {name} has the same number, so there is nothing to learn")
        self.target = Target(float(numbers["train"].mean()), float(numbers["train"].std()))
        self.labels = {split: (values - self.target.mean) / self.target.scale for split, values in numbers.items()}
        self.summary = f"give each {self.noun} a number"
        self.baseline = self.trivial_score("test")
        return []

    def measure(self, split: Split, answers: Answers) -> dict[str, float]:
        errors = answers.given.astype(float) - answers.right
        scaled = float(np.mean(errors**2))
        in_data_units = {"rmse": scaled**0.5, "mae": float(np.abs(errors).mean())}
        return {"mse": scaled} | {name: error * self.target.scale for name, error in in_data_units.items()}

    def block_scores(self, answers: Answers) -> list[float]:
        squares = (answers.given - answers.right) ** 2
        return [float(squares[block].mean()) for block in self.test_blocks()]

    def trivial_scores(self, split: Split) -> dict[str, float]:
        return self.measure(split, Answers(np.empty(0), np.zeros_like(self.labels[split]), self.labels[split]))

    def trivial_score(self, split: Split) -> float:
        return self.trivial_scores(split)["mse"]


class TextRegression(Regression, Classification):
    families = ("classification", "text-regression")

    def __init__(self, data: Labelled) -> None:
        super().__init__(data)
        self.codec = replace(self.codec, target=self.target)


class SequenceRegression(Regression, SequenceClassification):
    families = ("sequences", "regression")

    def __init__(self, data: Sequences) -> None:
        super().__init__(data)
        self.codec = replace(self.codec, target=self.target)
