"""New data for a saved model, from a file, a DataFrame or plain Python. A table's columns go by name."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch import checks
from seqlab.datasets.jobs.series import SeriesCodec, SeriesLayout
from seqlab.datasets.readers import Hints, find_table, open_table, tidied
from seqlab.datasets.readers.columns import column_types, text_column
from seqlab.datasets.readers.conll import looks_like_conll, read_conll
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.formats import FRAMES, TABLES, format_of
from seqlab.datasets.readers.frames import table_of_frame
from seqlab.datasets.readers.header import is_id
from seqlab.datasets.readers.roles import Roles
from seqlab.datasets.readers.sequences import ReadSequences, is_ts, read_ts, sequence_rows, sequences_of_arrays
from seqlab.datasets.readers.series import Numbers, series_like
from seqlab.datasets.readers.table import Table, column_names
from seqlab.errors import InputError
from seqlab.options import Values, refuse_unused
from seqlab.run.in_memory import is_frame
from seqlab.saved.checkpoint import Header
from seqlab.settings.task import reading_settings
from seqlab.settings.task_loading import unused_hints

OF_NUMBERS = ("forecasting", "sequences")
READING = tuple(key for key in Hints.__annotations__ if key not in ("kind", "label_column", "group_column"))


def read_inputs(header: Header, path: Path, given: Values) -> Any:
    """What `predict` takes: from a table, a CoNLL file's sentences, or else every line. `given` says how to read it."""
    hints = reading_settings(given, READING).hints
    inputs, hints_used = _read(header, path, hints)
    refuse_unused(given, unused_hints(path.name, header.reads, hints_used))
    return inputs


def _read(header: Header, path: Path, hints: Hints) -> tuple[Any, tuple[str, ...]]:
    kind = header.reads
    form = format_of(path)
    if form not in FRAMES:
        text = read_text(path, hints.encoding)
        if kind == "sequences" and is_ts(text):
            return read_ts(path.name, text), ("encoding",)
        if kind == "tagging" and looks_like_conll(text):
            return [example.text for example in read_conll(path.name, text, hints.text_column)[0]], (
                "text_column",
                "encoding",
            )
        is_meant_as_a_table = kind in OF_NUMBERS or form in TABLES or hints.text_column or hints.separator
        if not (is_meant_as_a_table or _is_like_the_training_table(header, path, text)):
            return text.removesuffix("\n").split("\n"), ("encoding",)
    table = open_table(path, hints)
    assert table
    roles = ("decimal", "id_column", "time_column") if kind in OF_NUMBERS else ("text_column",)
    return _from_table(header, table, hints), (*table.hints_used, "columns", "ignore", *roles)


def _is_like_the_training_table(header: Header, path: Path, text: str) -> bool:
    if not (column := header.text_column):
        return False
    first = [cell.strip('" ').casefold() for cell in re.split("[,;|\t]", text.lstrip().partition("\n")[0])]
    return column.casefold() in first or (column.startswith("column ") and find_table(path, text, Hints()) is not None)


def _from_table(header: Header, table: Table, hints: Hints) -> Any:
    codec: Any = header.codec
    if header.reads == "forecasting":
        return series_like(tidied(table), hints, codec.columns, codec.layout)
    if header.reads == "sequences":
        trained_with = getattr(header.settings, "id_column", None)
        hints = replace(hints, id_column=hints.id_column or (trained_with if trained_with in table.columns else None))
        times = getattr(header.settings, "time_column", None)
        if times and not hints.time_column and set(column_names(times, table.columns)) <= set(table.columns):
            hints = replace(hints, time_column=times)
        roles = Roles(tidied(table), hints)
        named = codec.columns or (codec.steps and not codec.steps[0].startswith("column "))
        return sequence_rows(roles, None if named else roles.class_label, codec.columns, codec.steps)[0]
    cells = table.cells[text_column(table, hints.text_column or _trained_column(header, table))]
    return [cell if header.reads == "tagging" or isinstance(cell, str) else " ".join(cell) for cell in cells]


def _trained_column(header: Header, table: Table) -> str | None:
    name = header.text_column or getattr(header.settings, "text_column", None)
    if (
        name is None
        or name.casefold() in map(str.casefold, table.columns)
        or (name.isdecimal() and len(table.columns) > 1)
    ):
        return name
    texts = [
        name for name, kind in zip(table.columns, column_types(table)) if kind in ("words", "list") and not is_id(name)
    ]
    if len(texts) > 1 and not name.startswith("column "):
        raise InputError(
            f"the model learnt from the column {name!r}, which {table.name} lacks; name one with --text-column"
        )
    return "1" if len(table.columns) == 1 else None


def prepared(header: Header, inputs: Any) -> Any:
    """Series, sequences or a list of texts, as the model's job needs."""
    kind = header.reads
    if isinstance(inputs, Path):
        return read_inputs(header, inputs, {})
    if isinstance(inputs, Numbers | ReadSequences):
        return inputs
    if isinstance(inputs, Mapping):
        import pandas as pd

        inputs = pd.DataFrame(inputs)
    if is_frame(inputs) and (inputs.ndim == 2 or kind == "forecasting"):
        return (
            _from_table(header, table_of_frame("the DataFrame", inputs), Hints())
            if len(inputs) or kind in OF_NUMBERS
            else []
        )
    if kind == "forecasting":
        assert isinstance(header.codec, SeriesCodec)
        return _series_of_array(header.codec, inputs)
    return sequences_of_arrays(inputs) if kind == "sequences" else _texts(inputs, kind)


def _series_of_array(codec: SeriesCodec, rows: Any) -> Numbers:
    """An array has no names, so its columns are in the training file's order."""
    if codec.layout.categories:
        raise InputError(
            f"this model also reads {', '.join(codec.layout.categories)}, so give it a DataFrame or a file"
        )
    try:
        values = np.asarray(rows, float)
    except (TypeError, ValueError):
        raise InputError("the series must be rows of numbers, a DataFrame, or the Path of a file") from None
    values = checks.shaped(
        "the series", values[:, None] if values.ndim == 1 else values, rows=None, columns=len(codec.columns)
    )
    if np.isinf(values).any():
        raise InputError("the series has a value that is infinite")
    return Numbers(codec.columns, [], SeriesLayout(), {"": values}, {"": 0})


def _texts(inputs: Any, kind: str) -> list[Any]:
    if isinstance(inputs, bytes) or not isinstance(inputs, Iterable):
        raise InputError(f"give a text, a list of texts or a DataFrame, not {type(inputs).__name__}")
    texts = [inputs] if isinstance(inputs, str) else list(inputs)
    for n, text in enumerate(texts):
        is_words = (
            kind == "tagging" and isinstance(text, list | tuple | np.ndarray) and all(isinstance(w, str) for w in text)
        )
        if not (isinstance(text, str) or is_words):
            raise InputError(f"input {n} is {text!r:.40}, not a text")
    return texts
