"""Classification: give a text one label."""

from typing import Any, ClassVar

from seqlab.arch.backends import Array
from seqlab.datasets import Classification
from seqlab.datasets.jobs.classification import ClassCodec
from seqlab.datasets.readers import Reading
from seqlab.datasets.readers.spellings import merge_spellings
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.labelled import Labelled
from seqlab.datasets.text.vocabulary import TOKENISERS
from seqlab.jobs.base import Answer, Facts, ShownInput, Splitting
from seqlab.jobs.labels import LabelsJob
from seqlab.jobs.texts import TextsJob, split_examples
from seqlab.reports.text import shortened

LONGEST_EXAMPLE = 200  # characters, in a report


class ClassificationJob(LabelsJob, TextsJob):
    kind = "classification"
    codec_type = ClassCodec
    task_type: ClassVar[type] = Classification

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        tokens = sum(len(TOKENISERS["words"](example.text)) for example in reading.content)
        return self._with_labels(Facts(len(reading.content), tokens), reading.content)

    def split(self, files: Splitting) -> Labelled:
        merged, notes = merge_spellings(files.given)
        return split_examples(files._replace(given=merged), notes)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Labelled) and isinstance(data.parts["train"][0].label, str) and not data.regression

    def _test_example(self, task: Classification, number: int) -> str:
        return shortened(" ".join(task.examples["test"][number].text.split()), LONGEST_EXAMPLE)

    def predict(self, model: Any, task: TaskInterface, inputs: list[str]) -> list[Answer]:
        return self._label(model, task, task.codec.encode(inputs)) if inputs else []

    def last_outputs(self, model: Any, task: TaskInterface, inputs: Array) -> Array:
        return (model.predict if task.loss == "squared" else model.probabilities)(self.batch(task, inputs))[-1]

    def _shown_text(self, codec: ClassCodec, text: str) -> ShownInput:
        return ShownInput(TOKENISERS[codec.tokeniser](text), codec.encode([text]).values[:, None])
