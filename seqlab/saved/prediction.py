"""The files that go in and out of a saved model: new inputs to predict from, and its embeddings."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from seqlab.datasets.readers import Hints, find_table
from seqlab.datasets.readers.columns import series_rows, text_column
from seqlab.datasets.readers.conll import looks_like_conll, read_conll
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.table import column_number
from seqlab.run.tasks import unused_hints
from seqlab.saved.checkpoint import read_checkpoint
from seqlab.settings.options import Values, refuse_unused
from seqlab.settings.task import reading_settings
from seqlab.system.folder import write_atomically
from seqlab.trained import TrainedModel

TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
UNWRITABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


def read_inputs(model: TrainedModel, path: Path, given: Values) -> Any:
    """A table's text column or series, a CoNLL file's sentences, or else every line. `given` says how to read it."""
    hints = reading_settings(given, ("text_column", "header", "decimal")).hints
    inputs, hints_used = _read(model, path, hints)
    refuse_unused(given, unused_hints(path.name, model.kind, hints_used))
    return inputs


def _read(model: TrainedModel, path: Path, hints: Hints) -> tuple[Any, tuple[str, ...]]:
    text = read_text(path)
    if model.kind == "tagging" and looks_like_conll(text):
        return [example.text for example in read_conll(path.name, text, hints.text_column)[0]], ("text_column",)
    tabular = model.kind == "forecasting" or path.suffix.lower() in TABLES or hints.text_column
    if not tabular or (table := find_table(path, text, replace(hints, kind="forecasting"))) is None:
        return text.removesuffix("\n").split("\n"), ()
    layout = ("header",) if table.delimited else ()
    if model.kind != "forecasting":
        trained_on = getattr(model.settings, "text_column", None)
        cells = table.cells[
            text_column(table, hints.text_column or (trained_on if trained_on in table.columns else None))
        ]
        texts = [cell if model.kind == "tagging" or isinstance(cell, str) else " ".join(cell) for cell in cells]
        return texts, ("text_column", *layout)
    numbers, wanted = series_rows(table, None, hints.decimal)[0], model.codec.columns
    columns = [0] if len(numbers.columns) == len(wanted) == 1 else [column_number(n, numbers.columns) for n in wanted]
    return numbers.values[:, columns], ("decimal", *layout)


def prediction_line(answer: dict[str, Any]) -> list[str]:
    """The fields of a line."""
    if "tags" in answer:
        return [" ".join(f"{word}/{tag}" for word, tag in zip(answer["words"], answer["tags"]))]
    if isinstance(answer.get("text"), str):
        return [answer["text"]]
    if "label" in answer and "probability" in answer:
        return [answer["label"], f"{answer['probability']:.3f}"]
    return [f"{name} {value:.6g}" for name, value in answer.items()]


def export_embeddings(model: Path, path: Path) -> None:
    """In word2vec's text format. White space and control characters are written as in a URL: %20."""
    if path.exists():
        raise FileExistsError(f"{path} exists, so it is left alone; choose another name")
    vectors = read_checkpoint(model).embeddings()
    lines = [f"{len(vectors)} {len(next(iter(vectors.values())))}"]
    for token, vector in vectors.items():
        lines.append(
            " ".join([UNWRITABLE.sub(lambda found: quote(found.group()), token), *map("{:.9g}".format, vector)])
        )
    write_atomically(path, "\n".join([*lines, ""]).encode())
