"""Classification of sequences of numbers, such as a sensor's."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets.jobs.number_sequences import SequenceClassification, SequenceCodec, Sequences
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.readers import Hints, Reading, tidied
from seqlab.datasets.readers.roles import Roles
from seqlab.datasets.readers.sequences import (
    ReadSequences,
    as_examples,
    is_ts,
    read_ts,
    sequence_rows,
    sequences_of_arrays,
    split_sequences,
)
from seqlab.datasets.readers.spellings import merge_spellings
from seqlab.datasets.readers.table import Table, column_names, column_number
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.jobs.base import Answer, Facts, ReadInputs, ShownInput, Splitting, numbers_text, require_numbers, row_of
from seqlab.jobs.labels import LabelsJob

FIRST_VALUES = 6  # by which a report names a sequence


class SequencesJob(LabelsJob):
    kind = "sequences"
    content_type = ReadSequences
    codec_type = SequenceCodec
    task_type: ClassVar[type] = SequenceClassification
    reads_numbers = True

    def facts(self, reading: Reading, unit: str | None) -> Facts:
        sequences = reading.content.sequences
        facts = Facts(len(sequences), sum(map(len, sequences)), more={"features": sequences[0].shape[1]})
        return self._with_labels(facts, as_examples(reading.content))

    def read_held_out(self, reading: Reading, path: Path, hints: Hints) -> ReadSequences:
        """Its columns are put in the training file's order."""
        first = reading.content
        content = super().read_held_out(reading, path, hints)
        if content.columns and first.columns and content.columns != first.columns:
            order = [column_number(name, content.columns) for name in first.columns]
            return content._replace(sequences=[sequence[:, order] for sequence in content.sequences])
        return content

    def split(self, files: Splitting, regression: bool = False) -> Sequences:
        examples, notes = merge_spellings({split: as_examples(content) for split, content in files.given.items()})
        return split_sequences(files.name, files.given, examples, files.seed, files.reading.notes + notes, regression)

    def is_for(self, data: Any) -> bool:
        return isinstance(data, Sequences) and not data.regression

    def _test_example(self, task: SequenceClassification, number: int) -> str:
        values, starts, lengths = task.texts["test"]
        first = values[starts[number] :][: min(FIRST_VALUES, lengths[number]), 0]
        return f"{lengths[number]:,} steps that begin {', '.join(f'{value:g}' for value in first)}"

    def inputs_in_text(self, task: TaskInterface, path: Path, text: str, hints: Hints) -> ReadInputs | None:
        return (read_ts(path.name, text), ()) if is_ts(text) else None

    def inputs_in_table(self, task: TaskInterface, table: Table, hints: Hints) -> ReadInputs:
        codec = task.codec
        if not hints.id_column and (ids := task.named_columns.get("id_column")) in table.columns:
            hints = replace(hints, id_column=ids)
        times = task.named_columns.get("time_column")
        if times and not hints.time_column and set(column_names(times, table.columns)) <= set(table.columns):
            hints = replace(hints, time_column=times)
        roles = Roles(tidied(table), hints)
        is_named = codec.columns or (codec.steps and not codec.steps[0].startswith("column "))
        found, _ = sequence_rows(roles, None if is_named else roles.class_label, codec.columns, codec.steps)
        return found, ("decimal", "id_column", "time_column")

    def inputs_in_python(self, task: TaskInterface, given: Any) -> ReadSequences:
        return given if isinstance(given, ReadSequences) else sequences_of_arrays(given)

    def predict(self, model: Any, task: TaskInterface, inputs: ReadSequences) -> list[Answer]:
        if (features := inputs.sequences[0].shape[1]) != task.features:
            raise InputError(
                f"the sequences have {features} features, as (time, features); the model has {task.features}"
            )
        answers = self._label(model, task, Ragged.of(inputs.sequences))
        return [{"id": name} | answer for name, answer in zip(inputs.ids, answers)] if inputs.ids else answers

    def random_inputs(self, task: TaskInterface, steps: int, batch: int, series: str | None = None) -> Array:
        return (super().random_inputs(task, steps, batch) * task.codec.scales + task.codec.means).astype(np.float32)

    def input_to_show(self, task: TaskInterface, path: Path, row: int | None) -> tuple[Array, str]:
        content = self._labelled_content(task, path)
        return row_of(list(zip(content.sequences, content.labels)), row, path)

    def shown(self, task: TaskInterface, given: Any) -> ShownInput:
        require_numbers(given)
        (sequence,) = sequences_of_arrays([given]).sequences
        if sequence.shape[1] != task.features:
            raise InputError(f"the sequence has {sequence.shape[1]} features; the model has {task.features}")
        return ShownInput([numbers_text(step[:3]) for step in sequence], self.batch(task, sequence[:, None]).inputs)
