"""Users' files: work out what job a file is for, read it, and say what was decided."""

import re
from dataclasses import replace
from pathlib import Path

from seqlab.datasets.jobs.language import Corpus
from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.jobs.series import Series
from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.columns import has_amounts, has_text, labelled_rows, paired_rows, text_column, text_kind
from seqlab.datasets.readers.conll import looks_like_conll, read_conll
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.formats import FRAMES, TABLES, format_of
from seqlab.datasets.readers.frames import read_frame
from seqlab.datasets.readers.header import is_id
from seqlab.datasets.readers.hints import Hints, Reading
from seqlab.datasets.readers.margins import without_margins
from seqlab.datasets.readers.numbers import is_number
from seqlab.datasets.readers.roles import Roles
from seqlab.datasets.readers.sequences import (
    ReadSequences,
    as_examples,
    has_ts_target,
    is_ts,
    read_arrays,
    read_ts,
    sequence_rows,
    split_sequences,
)
from seqlab.datasets.readers.series import Numbers, series_like, series_rows
from seqlab.datasets.readers.spellings import merge_spellings, with_usual_spellings
from seqlab.datasets.readers.table import (
    Table,
    chosen_columns,
    column_number,
    find_delimiter,
    read_delimited,
    read_json,
    regularities,
)
from seqlab.datasets.readers.targets import with_its_targets
from seqlab.datasets.task import SPLITS, Split
from seqlab.datasets.text.labelled import Example, Labelled, complete_split, groups_of
from seqlab.errors import InputError

__all__ = [
    "SPLITS",
    "Array",
    "Corpus",
    "Hints",
    "Labelled",
    "Numbers",
    "ReadSequences",
    "Reading",
    "Sequences",
    "Series",
    "Split",
    "as_examples",
    "column_number",
    "complete_split",
    "find_table",
    "groups_of",
    "merge_spellings",
    "open_table",
    "read_file",
    "series_like",
    "split_sequences",
    "tidied",
]

LEADING_LABEL = re.compile(r"[-+]?\d{1,2}|[A-Z]+:[a-z]+")  # a class number, or TREC's


def _sample_lines(text: str) -> list[str]:
    return [line for line in text.lstrip("\n")[: 2**20].split("\n")[:2000] if line.strip()] or [text.strip()[:1000]]


def _has_leading_labels(text: str) -> bool:
    if text.lstrip().startswith("__label__"):  # fastText's
        return True
    firsts = [line.split()[0] for line in _sample_lines(text) if len(line.split()) > 1]
    labels = [first for first in firsts if LEADING_LABEL.fullmatch(first)]
    return len(labels) >= 0.99 * len(_sample_lines(text)) and 1 < len(set(labels)) <= len(labels) / 4


def _leading_labels(name: str, text: str) -> Reading:
    examples = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            label, *rest = line.split(maxsplit=1)
            if (
                not rest
                or "__label__" in rest[0]
                or text.lstrip().startswith("__label__") != line.startswith("__label__")
            ):
                raise InputError(f"{name}, line {number}: expected one label and then a text")
            examples.append(Example(rest[0].strip(), label.removeprefix("__label__")))
    return Reading("classification", examples, ["Read as one text a line, with its label as the first word."])


def _conll(path: Path, text: str, hints: Hints) -> Reading:
    examples, notes = read_conll(path.name, text, hints.text_column, hints.label_column)
    return Reading("tagging", examples, notes, ("text_column", "label_column"))


def _spaced(line: str, delimiter: str) -> bool:
    return line.count(delimiter) == line.count(f"{delimiter} ") + line.endswith(delimiter) and any(
        map(str.isalpha, line)
    )


def find_table(path: Path, text: str, hints: Hints) -> Table | None:
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # pasted from Markdown
        text = text[text.index("\n") : text.rindex("```")]
    form = format_of(path)
    lines = _sample_lines(text)
    if form == "json" or all(re.fullmatch(r'\s*\{\s*".*\}\s*', line) for line in lines[:3]):
        return read_json(path.name, text)
    if form not in TABLES and 2 * sum(map(is_number, lines)) <= len(lines):
        delimiter, regularity = find_delimiter(regularities(text))
        # Prose has a space after its commas, and tabs only to indent.
        prose = 2 * sum(
            line.startswith("\t") if delimiter == "\t" else _spaced(line, delimiter) for line in lines
        ) > len(lines)
        of_a_table = replace(hints, kind=None, encoding=None, decimal=None) != Hints()
        asked = of_a_table or hints.kind in ("forecasting", "sequences", "regression", "translation")
        if not asked and (prose or regularity < 0.9 or len(lines) < 5):
            return None
    return read_delimited(path.name, text, hints)


def read_file(path: Path, hints: Hints) -> Reading:
    reading = _read_any(path, hints)
    is_labelled = reading.kind in ("classification", "sequences", "regression")
    return with_its_targets(path.name, reading, hints) if is_labelled else reading


def _read_any(path: Path, hints: Hints) -> Reading:
    if (form := format_of(path)) == "arrays":
        return Reading("sequences", read_arrays(path), [])
    if form in FRAMES:
        return _read_table(read_frame(path, hints), hints)
    reading = _read_text(path, read_text(path, hints.encoding), hints)
    return reading._replace(hints_used=(*reading.hints_used, "encoding"))


def open_table(path: Path, hints: Hints) -> Table | None:
    """The file, which is meant to be a table. None if it is lines of text."""
    if format_of(path) in FRAMES:
        table: Table | None = read_frame(path, hints)
    else:
        table = find_table(path, read_text(path, hints.encoding), replace(hints, kind="forecasting"))
    return table and chosen_columns(table, hints)


def _read_text(path: Path, text: str, hints: Hints) -> Reading:
    form = format_of(path)
    if hints.kind == "text" and hints.text_column is None and form not in TABLES:
        return Reading("text", text, ["Read as plain text."])
    if hints.kind in (None, "sequences", "regression") and is_ts(text):
        kind = hints.kind or ("regression" if has_ts_target(text) else "sequences")
        return Reading(kind, read_ts(path.name, text), ["Read as the UEA archive's format."])
    tabular = form in ("commas", "json") or hints.separator  # CoNLL files have tabs too
    if hints.kind in (None, "tagging") and (form == "conll" or (not tabular and looks_like_conll(text))):
        return _conll(path, text, hints)
    leading = not tabular and "\t" not in _sample_lines(text)[0].strip() and _has_leading_labels(text)
    if (leading and hints.kind in (None, "classification")) or (table := find_table(path, text, hints)) is None:
        if hints.kind == "tagging":
            return _conll(path, text, hints)
        if leading or hints.kind == "classification":
            return _leading_labels(path.name, text)
        return Reading("text", text, ["Read as plain text."])
    return _read_table(table, hints)


def _read_table(table: Table, hints: Hints) -> Reading:
    table, layout = chosen_columns(table, hints), (*table.hints_used, "columns", "ignore")
    may_be_numbers = hints.kind in (None, "regression") and not (hints.text_column or has_text(table))
    if hints.kind in ("forecasting", "sequences") or may_be_numbers:
        return _read_numbers(tidied(table), hints, (*layout, "label_column", "id_column", "time_column", "decimal"))
    if len([name for name in table.columns if not is_id(name)]) == 2 and has_amounts(table):
        table = without_margins(table)  # texts with their amounts may have a total, or a row of units
    if (kind := hints.kind or text_kind(table)) == "text":
        column = text_column(table, hints.text_column)
        lines = (cell if isinstance(cell, str) else " ".join(cell) for cell in table.cells[column])
        notes = [*table.notes, f"The text is in {table.columns[column]!r}."]
        return Reading(kind, "\n".join(lines), notes, ("text_column", *layout), table.columns[column])
    used = ("text_column", "label_column", *layout)
    if kind == "translation":
        examples, notes, name = paired_rows(table, hints.text_column, hints.label_column)
        return Reading(kind, examples, table.notes + notes, used, name)
    examples, notes, name, groups = labelled_rows(table, kind, hints)
    return Reading(kind, examples, table.notes + notes, (*used, "group_column"), name, groups)


def tidied(table: Table) -> Table:
    """A table of numbers, ready to be read."""
    return with_usual_spellings(without_margins(table))


def _read_numbers(table: Table, hints: Hints, hints_used: tuple[str, ...]) -> Reading:
    roles = Roles(table, hints)
    if hints.kind != "forecasting" and roles.class_label is not None:
        sequences, notes = sequence_rows(roles, roles.class_label)
        return Reading("sequences", sequences, table.notes + notes, (*hints_used, "group_column"))
    if hints.kind in ("sequences", "regression"):
        raise InputError(f"{table.name}: cannot tell which column holds the label; name it with --label-column")
    numbers, notes = series_rows(table, hints)
    return Reading("forecasting", numbers, table.notes + notes, hints_used)
