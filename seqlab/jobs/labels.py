"""What the jobs share that give one answer to a whole text or sequence."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets import Batch, Task
from seqlab.datasets.jobs.classification import LabelledTask
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.metrics import Answers
from seqlab.datasets.readers.spellings import merge_spellings
from seqlab.datasets.task import NO_TARGETS, TaskInterface
from seqlab.datasets.text.labelled import Example
from seqlab.errors import InputError
from seqlab.jobs.base import Answer, Facts, Job, confusions, groups_of_like_length
from seqlab.reports.results import MOST_MISTAKES, Mistake

LABELLED_AT_ONCE = 512


@lru_cache(maxsize=8)
def task_of(make: Any, data: Any) -> Task:
    """Encoding the examples takes time, and no setting changes them."""
    return make(data)


class LabelsJob(Job):
    task_type: ClassVar[type]

    def task(self, data: Any, length: int, horizon: int) -> Task:
        return task_of(self.task_type, data)

    def _with_labels(self, facts: Facts, examples: Sequence[Example]) -> Facts:
        merged, notes = merge_spellings({"train": list(examples)})
        return facts._replace(labels=Counter(example.label for example in merged["train"]), notes=tuple(notes))

    def batch(self, task: TaskInterface, x: Array) -> Batch:
        return task.codec.batch(Ragged.of(x.swapaxes(0, 1)), np.arange(x.shape[1]), NO_TARGETS)

    def _label(self, model: Any, task: TaskInterface, encoded: Ragged) -> list[Answer]:
        outputs = np.empty((len(encoded.lengths), len(task.codec.labels) or 1))
        answer = model.predict if task.loss == "squared" else model.probabilities
        for group in groups_of_like_length(encoded.lengths, LABELLED_AT_ONCE):
            outputs[group] = answer(task.codec.batch(encoded, group, NO_TARGETS))
        if (broken := ~np.isfinite(outputs).all(axis=1)).any():
            raise InputError(
                f"the answer to input {broken.argmax()} is not finite: it is far outside what the model learnt from"
            )
        return self._answers(task, outputs)

    def _answers(self, task: TaskInterface, outputs: Array) -> list[Answer]:
        labels = task.codec.labels
        return [
            {"label": labels[best], "probability": p[best], "probabilities": dict(zip(labels, p))}
            for best, p in zip(outputs.argmax(axis=1).tolist(), outputs.tolist())
        ]

    def review(self, model: Any, task: LabelledTask, answers: Answers) -> dict[str, Any]:
        """Its confusions, and the mistakes of which it was surest."""
        given = answers.given.ravel()
        numbers = np.concatenate(task.reading_order("test"))
        sureness = np.concatenate([model.probabilities(batch).max(axis=1) for batch in task.read("test")])
        wrong = np.flatnonzero(given != answers.right)
        labels = task.codec.labels
        mistakes = [
            Mistake(
                self._test_example(task, numbers[n]), labels[answers.right[n]], labels[given[n]], float(sureness[n])
            )
            for n in wrong[np.argsort(-sureness[wrong], kind="stable")[:MOST_MISTAKES]]
        ]
        return confusions(task, answers) | {"mistakes": mistakes}

    @abstractmethod
    def _test_example(self, task: Any, number: int) -> str:
        """A test example in a few words."""
