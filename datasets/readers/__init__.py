"""Users' files: work out what job a file is for, read it, and say what was decided."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from seqlab.datasets.jobs.forecasting import Series, split_series
from seqlab.datasets.jobs.language import Corpus
from seqlab.datasets.readers.columns import labelled_rows, paired_rows, series_rows, table_kind, text_column
from seqlab.datasets.readers.conll import looks_like_conll, read_conll
from seqlab.datasets.readers.files import read_text
from seqlab.datasets.readers.margins import without_margins
from seqlab.datasets.readers.numbers import is_number
from seqlab.datasets.readers.table import Table, find_delimiter, read_delimited, read_json
from seqlab.datasets.task import Split
from seqlab.datasets.text.labelled import Example, Labelled, complete_split
from seqlab.datasets.text.vocabulary import plain_spelling

KINDS = ("text", "classification", "tagging", "forecasting", "translation")
LEADING_LABEL = re.compile(r"[-+]?\d{1,2}|[A-Z]+:[a-z]+")  # a class number, or TREC's


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. None means: work it out."""

    kind: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    header: bool | None = None
    decimal: str | None = None


class Reading(NamedTuple):
    kind: str
    content: Any  # a string, a list of examples, or numbers
    notes: list[str]
    hints_used: tuple[str, ...] = ()  # those that can matter to a file of this layout, besides its kind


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
                raise ValueError(f"{name}, line {number}: expected one label and then a text")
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
    suffix, lines = path.suffix.lower(), _sample_lines(text)
    if suffix in (".json", ".jsonl", ".ndjson") or all(re.fullmatch(r'\s*\{\s*".*\}\s*', line) for line in lines[:3]):
        return read_json(path.name, text)
    if suffix not in (".csv", ".tsv", ".tab") and 2 * sum(map(is_number, lines)) <= len(lines):
        delimiter, regularity = find_delimiter(text)
        # Prose has a space after its commas, and tabs only to indent.
        prose = 2 * sum(
            line.startswith("\t") if delimiter == "\t" else _spaced(line, delimiter) for line in lines
        ) > len(lines)
        asked = hints.kind in ("forecasting", "translation") or hints.text_column or hints.label_column or hints.header
        if not asked and (prose or regularity < 0.9 or len(lines) < 5):
            return None
    return read_delimited(path.name, text, hints.header)


def read_file(path: Path, hints: Hints) -> Reading:
    text, suffix = read_text(path), path.suffix.lower()
    if hints.kind == "text" and hints.text_column is None and suffix not in (".csv", ".tsv", ".jsonl"):
        return Reading("text", text, ["Read as plain text."])
    tabular = suffix in (".csv", ".json", ".jsonl", ".ndjson")
    if hints.kind in (None, "tagging") and (
        suffix.startswith((".conll", ".bio")) or (not tabular and looks_like_conll(text))
    ):
        return _conll(path, text, hints)
    leading = not tabular and "\t" not in _sample_lines(text)[0].strip() and _has_leading_labels(text)
    if (leading and hints.kind in (None, "classification")) or (table := find_table(path, text, hints)) is None:
        if hints.kind == "tagging":
            return _conll(path, text, hints)
        if leading or hints.kind == "classification":
            return _leading_labels(path.name, text)
        return Reading("text", text, ["Read as plain text."])

    kind = hints.kind or table_kind(table, hints.text_column is not None)
    layout = ("header",) if table.delimited else ()
    if kind == "forecasting":
        table = without_margins(table)
        content, notes = series_rows(table, hints.label_column, hints.decimal)
        return Reading(kind, content, table.notes + notes, ("label_column", "decimal", *layout))
    if kind == "text":
        column = text_column(table, hints.text_column)
        lines = (cell if isinstance(cell, str) else " ".join(cell) for cell in table.cells[column])
        notes = [*table.notes, f"The text is in {table.columns[column]!r}."]
        return Reading(kind, "\n".join(lines), notes, ("text_column", *layout))
    columns = hints.text_column, hints.label_column
    examples, notes = paired_rows(table, *columns) if kind == "translation" else labelled_rows(table, kind, *columns)
    return Reading(kind, examples, table.notes + notes, ("text_column", "label_column", *layout))


def merge_spellings(parts: Mapping[Split, list[Example]]) -> tuple[dict[Split, list[Example]], list[str]]:
    """Class labels that differ only in letter case, a full stop, or as 1 and 1.0 do, take their commonest spelling.

    Single letters are left alone, since A and a may well be two classes.
    """

    def folded(label: str) -> str:
        return label if len(label) == 1 else re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", plain_spelling(label)).casefold()

    counts = Counter(example.label for examples in parts.values() for example in examples)
    usual = {folded(label): label for label, _ in reversed(counts.most_common())}
    renamed = {label: usual[folded(label)] for label in counts if usual[folded(label)] != label}
    merged = {split: [e._replace(label=renamed.get(e.label, e.label)) for e in part] for split, part in parts.items()}
    return merged, [f"The label {old!r} ({counts[old]:,} rows) is read as {new!r}." for old, new in renamed.items()]


def load_files(
    paths: Mapping[Split, Path], reading: Reading, hints: Hints, *, unit: str | None, seed: int
) -> Corpus | Labelled | Series:
    """`reading` is the training file's. `paths` has that file, and any held-out parts of the user's own."""
    name = paths["train"].name
    kind, first, notes, _ = reading
    contents = {"train": first} | {
        split: read_file(path, replace(hints, kind=kind)).content for split, path in paths.items() if split != "train"
    }
    given: dict[Split, Any] = {split: contents[split] for split in paths}
    if kind == "text":
        corpus = Corpus.from_texts(name, given, unit or "char")
        return Corpus(name, corpus.codec, corpus.parts, corpus.checksum, (*notes, *corpus.notes))
    if kind == "forecasting":
        for split, numbers in given.items():
            if numbers.columns != first.columns:
                raise ValueError(f"{paths[split].name} has the columns {numbers.columns}; {name} has {first.columns}")
        rows = split_series(name, {split: numbers.values for split, numbers in given.items()})
        return Series(name, first.columns, first.targets, rows, tuple(notes))
    if kind == "classification":
        given, merges = merge_spellings(given)
        notes = notes + merges
    parts, split_notes = complete_split(name, given, seed)
    if kind != "translation":
        return Labelled(name, parts, "words", (*notes, *split_notes))
    tokeniser, summaries = pair_style(first, unit)
    return Labelled(name, parts, tokeniser, (*notes, f"It is read as {tokeniser}.", *split_notes), summaries)


def pair_style(pairs: list[Example], unit: str | None) -> tuple[str, bool]:
    """Characters if the sources are single words; and whether the targets are so much shorter as to be summaries."""
    sources, targets = (
        sum(len(text.split()) for text in half) / len(pairs) for half in zip(*((e.text, e.label[0]) for e in pairs))
    )
    by_character = unit == "char" or (unit is None and min(sources, targets) < 1.5)
    return "characters" if by_character else "words", not by_character and 4 <= targets < sources / 3
