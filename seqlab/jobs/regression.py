"""Regression: give a text or a sequence a number. Its inputs are handled as for classification."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets.jobs.classification import LabelledTask
from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.jobs.regression import SequenceRegression, TextRegression
from seqlab.datasets.metrics import Answers
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.labelled import Example, Labelled
from seqlab.jobs.base import Answer, Facts, ShownInput, Splitting, numbers_text
from seqlab.jobs.classification import ClassificationJob
from seqlab.jobs.labels import LabelsJob
from seqlab.jobs.sequences import SequencesJob
from seqlab.jobs.texts import split_examples
from seqlab.reports.results import MOST_MISTAKES, Mistake
from seqlab.reports.text import figures


class RegressionJob(LabelsJob):
    kind = "regression"

    def _with_labels(self, facts: Facts, examples: Sequence[Example]) -> Facts:
        numbers = [float(example.label) for example in examples]
        return facts._replace(more={**facts.more, "range": [min(numbers), max(numbers)]})

    def in_data_units(self, task: TaskInterface, answers: Array) -> Array:
        return task.codec.target.in_data_units(answers)

    def in_words(self, task: TaskInterface, answer: Array, shown: ShownInput) -> str:
        return numbers_text(self.in_data_units(task, answer))

    def _answers(self, task: TaskInterface, outputs: Array) -> list[Answer]:
        return [{"value": value} for value in self.in_data_units(task, outputs).tolist()]

    def review(self, model: Any, task: LabelledTask, answers: Answers) -> dict[str, Any]:
        """Its largest errors."""
        right, given = self.in_data_units(task, answers.right), self.in_data_units(task, answers.given.ravel())
        numbers = np.concatenate(task.reading_order("test"))
        errors = given - right
        mistakes = [
            Mistake(self._test_example(task, numbers[n]), figures(right[n], 5), figures(given[n], 5), float(errors[n]))
            for n in np.argsort(-np.abs(errors), kind="stable")[:MOST_MISTAKES]
        ]
        return {"mistakes": mistakes}


class TextRegressionJob(RegressionJob, ClassificationJob):
    task_type = TextRegression

    def split(self, files: Splitting) -> Labelled:
        return split_examples(files, regression=True)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Labelled) and data.regression


class SequenceRegressionJob(RegressionJob, SequencesJob):
    task_type = SequenceRegression

    def split(self, files: Splitting, regression: bool = True) -> Sequences:
        return super().split(files, regression)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Sequences) and data.regression
