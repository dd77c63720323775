"""What a table's columns are for: a text and its label, words and their tags, or series over time."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.header import LABEL_NAMES, SOURCE_NAMES, TARGET_NAMES, TEXT_NAMES, TIME_NAMES, is_id, plain
from seqlab.datasets.readers.numbers import is_number, read_numbers
from seqlab.datasets.readers.table import Table, column_number
from seqlab.datasets.readers.times import is_date, time_order
from seqlab.datasets.text.labelled import FEWEST_EXAMPLES, Example

SAMPLE = 1000  # cells from which a column's type is judged
MOST_SERIES = 1000


class Numbers(NamedTuple):
    columns: list[str]
    targets: list[str]
    values: Array


def _type(cells: list[str]) -> str:
    sample = [cell for cell in cells[:: max(1, len(cells) // SAMPLE)] if cell]
    if not sample or isinstance(sample[0], tuple):
        return "list" if sample else "empty"
    for name, test in (("date", is_date), ("number", is_number)):
        if sum(isinstance(cell, str) and test(cell) for cell in sample) > 0.7 * len(sample):
            return name
    return "words"


def table_kind(table: Table, has_text: bool) -> str:
    types = [_type(cells) for cells in table.cells]
    if types.count("list") >= 2:
        return "tagging"
    words = [n for n, kind in enumerate(types) if kind in ("words", "list") and not is_id(table.columns[n])]
    if not has_text and not any(
        _is_wordy(table.cells[n]) or plain(table.columns[n]) in TEXT_NAMES or not _repeats(table.cells[n])
        for n in words
    ):
        return "forecasting"
    if _varied(table) == [n for n, name in enumerate(table.columns) if not is_id(name)] and len(_varied(table)) == 2:
        return "translation"
    return "text" if len([name for name in table.columns if not is_id(name)]) == 1 else "classification"


def _varied(table: Table) -> list[int]:
    """Columns of text in which most cells are different."""
    texts = [
        n for n, cells in enumerate(table.cells) if _type(cells) in ("words", "date") and not is_id(table.columns[n])
    ]
    return [n for n in texts if len(set(table.cells[n])) > max(FEWEST_EXAMPLES - 1, 0.6 * len(table.lines))]


def paired_rows(table: Table, source_given: str | None, target_given: str | None) -> tuple[list[Example], list[str]]:
    texts = [n for n, name in enumerate(table.columns) if not is_id(name)]
    named = [n for n in texts if plain(table.columns[n]) in TARGET_NAMES]
    if target_given is not None:
        named = [column_number(target_given, table.columns)]
    source = _choose(
        table, "text", source_given, SOURCE_NAMES, [n for n in texts if n not in named][:1] * (len(texts) == 2)
    )
    target = _choose(table, "label", target_given, TARGET_NAMES, [n for n in texts if n != source])
    pairs = list(zip(table.cells[source], table.cells[target]))
    for line, pair in zip(table.lines, pairs):
        if source == target or not all(isinstance(half, str) and half for half in pair):
            raise ValueError(f"{table.name}, line {line}: expected a source and a target, as two texts")
    note = f"The source is in {table.columns[source]!r} and the target in {table.columns[target]!r}."
    return [Example(text, (right,)) for text, right in pairs], [note]


def _mean_words(cells: list[str]) -> float:
    sample = cells[:: max(1, len(cells) // SAMPLE)]
    return sum(len(cell if isinstance(cell, tuple) else cell.split()) for cell in sample) / len(sample)


def _is_wordy(cells: list[str]) -> bool:
    return _mean_words(cells) >= 3 and len(set(cells)) > 1


def _repeats(cells: list[str]) -> bool:
    return len(set(cells)) <= max(2, len(cells) / 2)


def _choose(table: Table, role: str, given: str | None, names: set[str], *candidates: list[int]) -> int:
    """The column that was given, or the only one with a usual name, or the first of `candidates` that is alone."""
    if given is not None:
        return column_number(given, table.columns)
    named = [n for n, column in enumerate(table.columns) if plain(column) in names]
    for options in (named, *candidates):
        if len(options) == 1:
            return options[0]
    listed = ", ".join(
        repr(table.columns[n]) for n in named or next(filter(None, candidates), list(range(len(table.columns))))
    )
    raise ValueError(
        f"{table.name}: cannot tell which column holds the {role} ({listed}); name it with --{role}-column"
    )


def text_column(table: Table, given: str | None) -> int:
    words = [
        n for n, cells in enumerate(table.cells) if _type(cells) in ("words", "list") and not is_id(table.columns[n])
    ]
    wordy, varied = [n for n in words if _is_wordy(table.cells[n])], [n for n in words if not _repeats(table.cells[n])]
    lists = [n for n in words if _type(table.cells[n]) == "list"]
    return _choose(table, "text", given, TEXT_NAMES, [n for n in wordy if n in varied], wordy, varied, lists[:1])


def labelled_rows(
    table: Table, kind: str, text_given: str | None, label_given: str | None
) -> tuple[list[Example], list[str]]:
    text = text_column(table, text_given)
    others = [
        n for n, name in enumerate(table.columns) if n != text and not is_id(name) and len(set(table.cells[n])) > 1
    ]
    few = (
        [n for n in others if _type(table.cells[n]) == "list"]
        if kind == "tagging"
        else [n for n in others if _repeats(table.cells[n])]
    )
    label = _choose(table, "label", label_given, LABEL_NAMES, few, others if len(table.columns) == 2 else [])
    if label == text:
        raise ValueError(f"{table.name}: the text and the label are both in {table.columns[text]!r}")
    notes = [f"The text is in {table.columns[text]!r} and the label in {table.columns[label]!r}."]

    examples = []
    for line, words, answer in zip(table.lines, table.cells[text], table.cells[label]):
        if kind == "tagging":
            words, answer = (cell if isinstance(cell, tuple) else tuple(cell.split()) for cell in (words, answer))
            if len(words) != len(answer) or not all(isinstance(part, str) and part for part in (*words, *answer)):
                raise ValueError(
                    f"{table.name}, line {line}: {len(words)} words have {len(answer)} tags; each needs one"
                )
        elif isinstance(answer, tuple):
            raise ValueError(f"{table.name}, line {line}: the label is a list; a text can have only one")
        if not answer:
            raise ValueError(f"{table.name}, line {line}: the label is missing; fill it in or remove the row")
        examples.append(
            Example(" ".join(map(str, words)) if kind != "tagging" and isinstance(words, tuple) else words, answer)
        )
    if empty := sum(not example.text for example in examples):
        notes.append(f"{empty:,} rows have no text, and are kept.")
    return examples, notes


def series_rows(table: Table, target: str | None, decimal: str | None) -> tuple[Numbers, list[str]]:
    types = [_type(cells) for cells in table.cells]

    def numbers(n: int) -> Array:
        return read_numbers(f"{table.name}, {table.columns[n]!r}", table.cells[n], table.lines, decimal)

    def counts_rows(n: int) -> bool:
        """A first column of whole numbers that only rise or only fall in equal steps, beside other series."""
        if n or types.count("number") < 2 or not all(cell.isdecimal() for cell in table.cells[n]):
            return False
        steps = Counter(np.diff(numbers(n)).tolist())
        return len(steps) == 1 or (
            table.columns[n] == "column 1" and min(steps) > 0 and min(map(len, table.cells[n])) > 4
        )

    wanted = None if target is None else column_number(target, table.columns)
    numeric = [n for n, kind in enumerate(types) if kind == "number" or n == wanted]
    clocks = [
        n
        for n in numeric
        if n != wanted and (plain(table.columns[n]) in TIME_NAMES or is_id(table.columns[n]) or counts_rows(n))
    ]
    series = [n for n in numeric if n not in clocks]
    if not series:
        listed = ", ".join(map(repr, table.columns))
        raise ValueError(f"{table.name}: no column holds texts or a series ({listed}); name one with --text-column")
    if len(series) > MOST_SERIES:
        raise ValueError(f"{table.name} has {len(series):,} columns of numbers; the limit is {MOST_SERIES:,}")
    if wanted is None and (
        classes := [
            n
            for n, name in enumerate(table.columns)
            if n not in clocks and plain(name) in LABEL_NAMES - {"y", "target"}
        ]
    ):
        raise ValueError(
            f"{table.name} has labels in {table.columns[classes[0]]!r} but no text; "
            "to forecast a column instead, name it with --label-column"
        )

    order, notes = np.arange(len(table.lines)), []
    dates = [n for n, kind in enumerate(types) if kind == "date" and n != wanted]
    timed = [n for n in clocks if not is_id(table.columns[n])]
    if dates or len(timed) == 1:
        time = (dates or timed)[0]
        cells = [
            " ".join(parts)
            for parts in zip(*(table.cells[n] for n in dates if n == time or plain(table.columns[n]) == "time"))
        ] or table.cells[time]
        order = time_order(
            f"{table.name}, {table.columns[time]!r}", cells, table.lines, None if dates else numbers(time)
        )
        moved = "" if (np.diff(order) == 1).all() else "; the rows were sorted by it"
        notes.append(f"Time is in {table.columns[time]!r}{moved}.")
    if unused := [repr(name) for n, name in enumerate(table.columns) if n not in (*series, *dates, *timed)]:
        notes.append(f"Not used: {', '.join(unused)}.")
    names = [name if table.columns.count(name) == 1 else f"{name} ({n + 1})" for n, name in enumerate(table.columns)]
    targets = [names[n] for n in series if wanted in (None, n)]
    notes.append(f"The series to forecast: {', '.join(map(repr, targets))}.")
    return Numbers([names[n] for n in series], targets, np.column_stack([numbers(n) for n in series])[order]), notes
