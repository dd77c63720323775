"""What a job must provide. Its task, with the batches and the scores, is in `datasets/jobs/`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from seqlab.arch import Model
from seqlab.arch.backends import Array
from seqlab.arch.turns import Turns
from seqlab.datasets import Batch, Task
from seqlab.datasets.jobs.sentences import similar_lengths
from seqlab.datasets.metrics import Answers
from seqlab.datasets.readers import Hints, Reading, open_table, read_file
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.formats import FRAMES, format_of
from seqlab.datasets.readers.frames import is_frame, table_of_frame
from seqlab.datasets.readers.table import Table
from seqlab.datasets.task import NO_TARGETS, Split, TaskInterface
from seqlab.errors import InputError
from seqlab.jobs.step_streams import Steps

type Answer = dict[str, Any]
type ReadInputs = tuple[Any, tuple[str, ...]]  # new inputs, and the hints that could matter to reading them

TOKENS_AT_ONCE = 20_000


class Facts(NamedTuple):
    """What `inspect` says of a file."""

    examples: int
    tokens: int
    labels: Mapping[str, int] = {}
    more: Mapping[str, Any] = {}
    notes: tuple[str, ...] = ()


class Splitting(NamedTuple):
    """A user's files, read, and how to make the three splits of them."""

    name: str
    reading: Reading  # of the training file
    given: Mapping[Split, Any]  # the content of that file, and of any held-out ones
    unit: str | None
    seed: int


class ShownInput(NamedTuple):
    """One input for `explain` to follow: in words, and as the model reads it."""

    tokens: list[str]
    inputs: Array  # (time, 1, ...)
    right: str = ""  # the last answer, if it is known
    last_value: float = 0.0  # of a series' first target, which a forecast is added to
    text: str = ""  # a source as it was given
    scale: float = 1.0  # of that target's changes


def numbers_text(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.ravel(values))


def groups_of_like_length(lengths: Array, size: int) -> Iterator[Array]:
    """Which inputs to take together: at most `size` at a time, of about one length."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        chosen, order = np.split(order, [min(size, max(1, TOKENS_AT_ONCE // max(1, lengths[order[0]])))])
        yield from (chosen[group] for group in similar_lengths(lengths[chosen]))


def confusions(task: Task, answers: Answers) -> dict[str, Any]:
    pairs = Counter(zip(answers.right.tolist(), answers.given.ravel().tolist()))
    return {"classes": task.codec.labels, "confusions": [(*pair, count) for pair, count in sorted(pairs.items())]}


class Predictor:
    """How a trained model's inputs and answers look from outside."""

    def batch(self, task: TaskInterface, x: Array) -> Batch:
        """The batch for sequences of one length, (time, batch, ...), in the data's units."""
        return Batch(x, NO_TARGETS)

    def in_data_units(self, task: TaskInterface, answers: Array) -> Array:
        return answers

    def answers_to(self, model: Any, task: TaskInterface, x: Array, series: str | None = None) -> Array:
        """Probabilities or numbers, as (time, batch, outputs); of only the last step if that alone has an answer."""
        batch = self.batch(task, x)
        answers = model.predict(batch) if task.loss == "squared" else model.probabilities(batch)
        if task.loss == "sigmoid" and not getattr(task.codec, "labels", None):
            answers = answers[:, -task.outputs :]
        return self.in_data_units(task, answers).reshape(-1, x.shape[1], answers.shape[1])

    def random_inputs(self, task: TaskInterface, steps: int, batch: int, series: str | None = None) -> Array:
        """Inputs for `answers_to`, about as large as the training data were."""
        rng = np.random.default_rng(0)
        if task.vocabulary:
            return rng.integers(0, task.vocabulary, (steps, batch))
        return rng.standard_normal((steps, batch, task.features)).astype(np.float32)

    def last_outputs(self, model: Any, task: TaskInterface, inputs: Array) -> Array:
        """The probabilities or numbers after one sequence, which is as the model reads it."""
        return (model.predict if task.loss == "squared" else model.probabilities)(Batch(inputs, NO_TARGETS))[-1]

    def in_words(self, task: TaskInterface, answer: Array, shown: ShownInput) -> str:
        names = getattr(task.codec, "labels", None) or getattr(task.codec, "tokens", None)
        return names[answer.item()] if names and answer.size == 1 else numbers_text(answer)

    def stream(self, model: Any, task: TaskInterface, turns: Turns, *, name: str, reads_whole: bool) -> Any:
        """`name` is the architecture's, and `reads_whole` says that its settings make it look ahead."""
        if not isinstance(model, Model) or reads_whole or getattr(task.codec, "bag", None):
            raise InputError(f"this {name} reads each sequence whole, so it has no stream; use predict")
        if not model.body.carries_its_past:
            raise InputError(f"this {name} keeps no state between calls on this task; seqlab export does")
        return Steps(model, task, turns, self.in_data_units)

    def stream_of_series(self, model: Any, task: TaskInterface, turns: Turns, series: str) -> Any:
        raise InputError(f"series would do nothing: this is a {task.kind} model")


class Job(Predictor, ABC):
    kind: ClassVar[str]  # as in `--kind`
    content_type: ClassVar[type]  # of what the readers find in its files
    codec_type: ClassVar[type]

    reads_numbers: ClassVar[bool] = False  # or else texts
    splits_in_order: ClassVar[bool] = False  # or else at random
    has_units: ClassVar[bool] = False  # whether `unit` chooses between characters and words
    has_horizon: ClassVar[bool] = False
    has_length: ClassVar[bool] = False  # whether `length` cuts up its data

    # Before training.

    @abstractmethod
    def facts(self, reading: Reading, unit: str | None) -> Facts: ...

    def read_held_out(self, reading: Reading, path: Path, hints: Hints) -> Any:
        """The content of a held-out file, read as the training file was."""
        return read_file(path, replace(hints, kind=self.kind)).content

    @abstractmethod
    def split(self, files: Splitting) -> Any:
        """The data for `task`."""

    @abstractmethod
    def is_for(self, data: Any) -> bool: ...

    @abstractmethod
    def task(self, data: Any, length: int, horizon: int) -> Task: ...

    def review(self, model: Any, task: Any, answers: Answers) -> dict[str, Any]:
        """Where its answers on the test data go wrong, as fields of `KeptModel`."""
        return {}

    # With a trained model.

    def inputs_in_file(self, task: TaskInterface, path: Path, hints: Hints) -> ReadInputs:
        """A table's columns go by name."""
        if format_of(path) not in FRAMES:
            text = read_text(path, hints.encoding)
            if found := self.inputs_in_text(task, path, text, hints):
                return found[0], (*found[1], "encoding")
        table = open_table(path, hints)
        assert table
        inputs, roles = self.inputs_in_table(task, table, hints)
        return inputs, (*table.hints_used, "columns", "ignore", *roles)

    def new_inputs(self, task: TaskInterface, given: Any) -> Any:
        """What `predict` takes, from the `Path` of a file, a DataFrame or plain Python."""
        if isinstance(given, Path):
            return self.inputs_in_file(task, given, Hints())[0]
        if isinstance(given, Mapping):
            import pandas as pd

            given = pd.DataFrame(given)
        if not is_frame(given) or (given.ndim == 1 and not self.has_horizon):  # a Series is a series only to forecast
            return self.inputs_in_python(task, given)
        if not len(given) and not self.reads_numbers:
            return []
        return self.inputs_in_table(task, table_of_frame("the DataFrame", given), Hints())[0]

    def inputs_in_text(self, task: TaskInterface, path: Path, text: str, hints: Hints) -> ReadInputs | None:
        """New inputs from a file that is no table. None if it is one."""
        return None

    @abstractmethod
    def inputs_in_table(self, task: TaskInterface, table: Table, hints: Hints) -> ReadInputs: ...

    @abstractmethod
    def inputs_in_python(self, task: TaskInterface, given: Any) -> Any:
        """New inputs from lists or arrays. Those that have been read already pass through."""

    @abstractmethod
    def predict(self, model: Any, task: TaskInterface, inputs: Any) -> list[Answer]: ...

    @abstractmethod
    def input_to_show(self, task: TaskInterface, path: Path, row: int | None) -> tuple[Any, str | None]:
        """What `explain` takes from a file, and its right answer if the file has that."""

    @abstractmethod
    def shown(self, task: TaskInterface, given: Any) -> ShownInput: ...

    def _labelled_content(self, task: TaskInterface, path: Path) -> Any:
        named: dict[str, Any] = {key: task.named_columns.get(key) for key in ("label_column", "id_column")}
        return read_file(path, Hints(kind=self.kind, text_column=task.text_column, **named)).content


def row_of[Row](rows: list[Row], row: int | None, path: Path) -> Row:
    """Rows count from 1, and the first is the default."""
    if (row or 1) > len(rows):
        raise InputError(f"{path.name} has {len(rows):,} examples, so there is no row {row}")
    return rows[(row or 1) - 1]


def refuse_row(row: int | None, path: Path) -> None:
    if row is not None:
        raise InputError(f"--row would do nothing: this model reads the whole of {path.name}")


def require_numbers(given: Any) -> None:
    if isinstance(given, str):
        raise InputError("this model reads no text; leave the text out, and give its numbers with --data")
    if given is None:
        raise InputError("give the numbers with --data")
