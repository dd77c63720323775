"""One example for `explain` to follow: as the model reads it, and in words."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets import SYNTHETIC
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.readers import Hints, read_file
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.formats import TABLES, format_of
from seqlab.datasets.text.vocabulary import TOKENISERS
from seqlab.errors import InputError
from seqlab.saved.checkpoint import Checkpoint, Header
from seqlab.saved.inputs import prepared
from seqlab.settings.task_loading import find_task, load_task


class Example(NamedTuple):
    tokens: list[str]
    inputs: Array  # (time, 1, ...)
    right: str = ""  # the last answer, if it is known
    last_value: float = 0.0  # of a series' first target, which a forecast is added to
    text: str = ""  # a source as it was given
    scale: float = 1.0  # of that target's changes


def example_in(header: Header, path: Path, row: int | None) -> tuple[Any, str | None]:
    """A whole text or series; or one example of a labelled file, with its right answer."""
    kind = header.reads
    if kind in ("forecasting", "text") or (kind != "sequences" and row is None and format_of(path) not in TABLES):
        if row is not None:
            raise InputError(f"--row would do nothing: this model reads the whole of {path.name}")
        return path if kind == "forecasting" else read_text(path), None
    columns: dict[str, Any] = {key: getattr(header.settings, key, None) for key in ("label_column", "id_column")}
    content = read_file(path, Hints(kind=header.interface.kind, text_column=header.text_column, **columns)).content
    examples = list(zip(content.sequences, content.labels)) if kind == "sequences" else content
    if (row or 1) > len(examples):
        raise InputError(f"{path.name} has {len(examples):,} examples, so there is no row {row}")
    given, right = examples[(row or 1) - 1]
    if kind == "tagging":
        return " ".join(given), right[-1]
    return given, right[0] if kind == "translation" else right


def numbers_text(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.ravel(values))


def _generated(checkpoint: Checkpoint, given: Any) -> Example:
    header = checkpoint.header
    settings = checkpoint.header.settings.model_dump()
    generator = load_task(find_task(settings)) if settings.get("task") in SYNTHETIC and not header.own_task else None
    right = ""
    if given is not None:
        inputs = np.asarray(given)[:, None]
    elif generator is None:
        raise InputError("pass one sequence of your task's inputs to seqlab.explain")
    else:
        batch = next(generator.read("test"))
        steps = len(batch.inputs) if batch.due is None else 1 + np.flatnonzero(batch.due[:, 0])[-1]
        answer = 0 if batch.due is None else int(batch.due[: steps - 1].sum())
        inputs = batch.inputs[:steps, :1]
        right = numbers_text(batch.targets[answer])
    words = getattr(generator, "in_words", numbers_text)
    return Example([words(step) for step in inputs[:, 0]], inputs, right)


def _series(checkpoint: Checkpoint, given: Any) -> Example:
    """The first series, with its last values held back to be forecast."""
    codec = checkpoint.task.codec
    numbers = prepared(checkpoint.header, given)
    name, rows = next(iter(numbers.series.items()))
    history = codec.history({name: rows})
    last = len(rows) - 1 - codec.ahead[-1]
    target = codec.targets[0]
    if last < 0 or np.isnan(history.filled[last, target]):
        raise InputError(f"the series needs more than {codec.ahead[-1]} rows, since its last are held back")
    window = np.maximum(np.arange(last + 1 - codec.length, last + 1), 0)
    tokens = [f"{value:.4g}" for value in history.filled[window, target]]
    if times := numbers.layout.times(name, numbers.starts[name] + window):
        tokens = [f"{time}: {value}" for time, value in zip(times, tokens)]
    right = "missing" if np.isnan(rows[-1, target]) else numbers_text(rows[-1, target])
    return Example(
        tokens,
        codec.windows(history, np.array([last])),
        right,
        history.filled[last, target],
        scale=history.scales[0, target],
    )


def example_of(checkpoint: Checkpoint, given: Any) -> Example:
    task = checkpoint.task
    codec = checkpoint.task.codec
    if codec is None or task.reads in ("forecasting", "sequences"):
        if isinstance(given, str):
            raise InputError(
                f"this model reads no text; leave the text out{', and give its numbers with --data' if codec else ''}"
            )
        if codec is None:
            return _generated(checkpoint, given)
        if given is None:
            raise InputError("give the numbers with --data")
        if task.kind == "forecasting":
            return _series(checkpoint, given)
        (sequence,) = prepared(checkpoint.header, [given]).sequences
        if sequence.shape[1] != task.features:
            raise InputError(f"the sequence has {sequence.shape[1]} features; the model has {task.features}")
        inputs = codec.batch(Ragged.of([sequence]), np.zeros(1, int), np.empty(0)).inputs
        return Example([numbers_text(step[:3]) for step in sequence], inputs)
    if not isinstance(given, str) or not given.strip():
        raise InputError("give a text for the model to read")
    if task.kind == "text":
        ids = codec.encode(given)
        return Example([codec.tokens[n] for n in ids], ids[:, None])
    if task.kind == "translation":
        return Example(codec.split(given), codec.sources([given]).values[:, None], text=given)
    words = given.split() if task.kind == "tagging" else TOKENISERS[codec.tokeniser](given)
    return Example(words, codec.encode([words if task.kind == "tagging" else given]).values[:, None])
