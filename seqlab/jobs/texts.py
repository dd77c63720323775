"""What the jobs that read texts share."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from seqlab.datasets.readers import Hints, find_table
from seqlab.datasets.readers.columns import column_types, text_column
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.formats import TABLES, format_of
from seqlab.datasets.readers.header import LABEL_NAMES, TARGET_NAMES, is_id, plain
from seqlab.datasets.readers.table import Table
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.labelled import Example, Labelled, complete_split, groups_of
from seqlab.errors import InputError
from seqlab.jobs.base import Answer, Job, ReadInputs, ShownInput, Splitting, groups_of_like_length, row_of

TEXTS_AT_ONCE = 32


def split_examples(files: Splitting, notes: Sequence[str] = (), regression: bool = False) -> Labelled:
    reading = files.reading
    parts, on_splitting = complete_split(
        files.name, files.given, files.seed, groups=reading.groups, stratified=not regression
    )
    return Labelled(
        files.name,
        parts,
        tokeniser="words",
        notes=(*reading.notes, *notes, *on_splitting),
        text_column=reading.text_column,
        regression=regression,
        test_groups=groups_of(parts["test"], files.given["train"], reading.groups),
    )


def in_groups(answer: Callable[[list[Any]], Iterable[Answer]], texts: list[Any]) -> list[Answer]:
    """Answer texts of about one length together, and put the answers back in the texts' order."""
    answers: dict[int, Answer] = {}
    words = np.array([len(text.split() if isinstance(text, str) else text) for text in texts])
    for group in groups_of_like_length(words, TEXTS_AT_ONCE):
        answers.update(zip(group.tolist(), answer([texts[n] for n in group])))
    return [answers[n] for n in range(len(texts))]


def as_trained(codec: Any, text: str) -> str:
    """The text in lower case, if the model has never seen a capital."""
    known = "".join(codec.tokens).replace("N", "")  # the Penn Treebank writes numbers as N
    if known != known.lower():
        return text
    return " ".join(word if word in codec.vocabulary.ids else word.lower() for word in text.split(" "))


def _is_like_the_training_table(task: TaskInterface, path: Path, text: str) -> bool:
    if not (column := task.text_column):
        return False
    first = [cell.strip('" ').casefold() for cell in re.split("[,;|\t]", text.lstrip().partition("\n")[0])]
    return column.casefold() in first or (column.startswith("column ") and find_table(path, text, Hints()) is not None)


def _trained_column(task: TaskInterface, table: Table) -> str | None:
    name = task.text_column or task.named_columns.get("text_column")
    if (
        name is None
        or name.casefold() in map(str.casefold, table.columns)
        or (name.isdecimal() and len(table.columns) > 1)
    ):
        return name
    kinds = dict(zip(table.columns, column_types(table)))
    texts = [column for column, kind in kinds.items() if kind in ("words", "list") and not is_id(column)]
    answers = [column for column in texts if plain(column) in LABEL_NAMES | TARGET_NAMES]
    is_doubtful = len(texts) > 1 or (texts == answers and not table.headless)
    if is_doubtful and not name.startswith("column "):
        raise InputError(
            f"the model learnt from the column {name!r}, which {table.name} lacks; name one with --text-column"
        )
    return "1" if len(table.columns) == 1 else None


class TextsJob(Job):
    content_type: ClassVar[type] = list

    def inputs_in_text(self, task: TaskInterface, path: Path, text: str, hints: Hints) -> ReadInputs | None:
        is_meant_as_a_table = format_of(path) in TABLES or hints.text_column or hints.separator
        if is_meant_as_a_table or _is_like_the_training_table(task, path, text):
            return None
        return text.removesuffix("\n").split("\n"), ()

    def inputs_in_table(self, task: TaskInterface, table: Table, hints: Hints) -> ReadInputs:
        cells = table.cells[text_column(table, hints.text_column or _trained_column(task, table))]
        return [cell if self._is_input(cell) else " ".join(cell) for cell in cells], ("text_column",)

    def inputs_in_python(self, task: TaskInterface, given: Any) -> list[Any]:
        if isinstance(given, bytes) or not isinstance(given, Iterable):
            raise InputError(f"give a text, a list of texts or a DataFrame, not {type(given).__name__}")
        texts = [given] if isinstance(given, str) else list(given)
        for n, text in enumerate(texts):
            if not self._is_input(text):
                raise InputError(f"input {n} is {text!r:.40}, not a text")
        return texts

    def _is_input(self, text: Any) -> bool:
        return isinstance(text, str)

    def input_to_show(self, task: TaskInterface, path: Path, row: int | None) -> tuple[Any, str | None]:
        if row is None and format_of(path) not in TABLES:
            return read_text(path), None
        return self._text_and_answer(row_of(self._labelled_content(task, path), row, path))

    def _text_and_answer(self, example: Example) -> tuple[str, str]:
        return example

    def shown(self, task: TaskInterface, given: Any) -> ShownInput:
        if not isinstance(given, str) or not given.strip():
            raise InputError("give a text for the model to read")
        return self._shown_text(task.codec, given)

    @abstractmethod
    def _shown_text(self, codec: Any, text: str) -> ShownInput: ...
