"""What a table's columns are for: a text and its label, or words and their tags."""

import re

from seqlab.datasets.metrics.spans import check_span_tags
from seqlab.datasets.readers.groups import find_groups, is_named_as_a_group
from seqlab.datasets.readers.header import LABEL_NAMES, SOURCE_NAMES, TARGET_NAMES, TEXT_NAMES, TIME_NAMES, is_id, plain
from seqlab.datasets.readers.hints import Hints
from seqlab.datasets.readers.numbers import is_missing, is_number
from seqlab.datasets.readers.table import Table, column_number
from seqlab.datasets.readers.times import is_date
from seqlab.datasets.text.labelled import FEWEST_EXAMPLES, Example
from seqlab.errors import InputError

SAMPLE = 1000  # cells from which a column's type is judged


def _type(cells: list[str]) -> str:
    sample = [cell for cell in cells[:: max(1, len(cells) // SAMPLE)] if cell]
    if not sample or isinstance(sample[0], tuple):
        return "list" if sample else "empty"
    sample = [cell for cell in sample if not (isinstance(cell, str) and is_missing(cell))] or sample
    for name, test in (("date", is_date), ("number", is_number)):
        if sum(isinstance(cell, str) and test(cell) for cell in sample) > 0.7 * len(sample):
            return name
    return "words"


def column_types(table: Table) -> list[str]:
    return [_type(cells) for cells in table.cells]


def has_amounts(table: Table) -> bool:
    return any(
        kind == "number" and not repeats(cells) and not is_id(name)
        for kind, cells, name in zip(column_types(table), table.cells, table.columns)
    )


def has_text(table: Table) -> bool:
    """A column of words is no text if it only names periods, series or categories."""
    types = column_types(table)
    measured = has_amounts(table)
    for name, kind, cells in zip(table.columns, types, table.cells):
        if kind not in ("words", "list") or is_id(name):
            continue
        if plain(name) in TEXT_NAMES or (_is_wordy(cells) and not (measured and repeats(cells))):
            return True
        if not repeats(cells) and plain(name) not in TIME_NAMES and not (measured and len(table.columns) == 2):
            return True
    return False


def text_kind(table: Table) -> str:
    if column_types(table).count("list") >= 2:
        return "tagging"
    if _varied(table) == [n for n, name in enumerate(table.columns) if not is_id(name)] and len(_varied(table)) == 2:
        return "translation"
    return "text" if len([name for name in table.columns if not is_id(name)]) == 1 else "classification"


def _varied(table: Table) -> list[int]:
    """Columns of text in which most cells are different."""
    texts = [
        n for n, cells in enumerate(table.cells) if _type(cells) in ("words", "date") and not is_id(table.columns[n])
    ]
    return [n for n in texts if len(set(table.cells[n])) > max(FEWEST_EXAMPLES - 1, 0.6 * len(table.lines))]


def source_column(table: Table, given: str | None, targets: list[int]) -> int:
    texts = [n for n, name in enumerate(table.columns) if not is_id(name)]
    first = [n for n in texts if n not in targets][:1] if len(texts) == 2 else []
    return _choose(table, "text", given, SOURCE_NAMES, first)


def paired_rows(
    table: Table, source_given: str | None, target_given: str | None
) -> tuple[list[Example], list[str], str]:
    texts = [n for n, name in enumerate(table.columns) if not is_id(name)]
    named = [n for n in texts if plain(table.columns[n]) in TARGET_NAMES]
    if target_given is not None:
        named = [column_number(target_given, table.columns)]
    source = source_column(table, source_given, named)
    target = _choose(table, "label", target_given, TARGET_NAMES, [n for n in texts if n != source])
    pairs = list(zip(table.cells[source], table.cells[target]))
    for line, pair in zip(table.lines, pairs):
        if source == target or not all(isinstance(half, str) and half for half in pair):
            raise InputError(f"{table.name}, line {line}: expected a source and a target, as two texts")
    note = f"The source is in {table.columns[source]!r} and the target in {table.columns[target]!r}."
    return [Example(text, (right,)) for text, right in pairs], [note], table.columns[source]


def _mean_words(cells: list[str]) -> float:
    sample = cells[:: max(1, len(cells) // SAMPLE)]
    return sum(len(cell if isinstance(cell, tuple) else cell.split()) for cell in sample) / len(sample)


def _is_wordy(cells: list[str]) -> bool:
    return _mean_words(cells) >= 3 and len(set(cells)) > 1


def repeats(cells: list[str]) -> bool:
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
    raise InputError(
        f"{table.name}: cannot tell which column holds the {role} ({listed}); name it with --{role}-column"
    )


def text_column(table: Table, given: str | None) -> int:
    words = [
        n for n, cells in enumerate(table.cells) if _type(cells) in ("words", "list") and not is_id(table.columns[n])
    ]
    wordy = [n for n in words if _is_wordy(table.cells[n])]
    varied = [n for n in words if not repeats(table.cells[n])]
    lists = [n for n in words if _type(table.cells[n]) == "list"]
    return _choose(table, "text", given, TEXT_NAMES, [n for n in wordy if n in varied], wordy, varied, lists[:1])


def labelled_rows(table: Table, kind: str, hints: Hints) -> tuple[list[Example], list[str], str, list[str] | None]:
    """The examples, notes, the name of the text's column, and each example's group."""
    text = text_column(table, hints.text_column)
    label_given = hints.label_column
    others = [
        n
        for n, name in enumerate(table.columns)
        if n != text and not is_id(name) and len(set(table.cells[n])) > 1 and name != hints.group_column
    ]
    others = [n for n in others if not is_named_as_a_group(table.columns[n])] or others
    few = (
        [n for n in others if _type(table.cells[n]) == "list"]
        if kind == "tagging"
        else [n for n in others if repeats(table.cells[n])]
    )
    label = _choose(table, "label", label_given, LABEL_NAMES, few, others)
    if label == text:
        raise InputError(f"{table.name}: the text and the label are both in {table.columns[text]!r}")
    notes = [f"The text is in {table.columns[text]!r} and the label in {table.columns[label]!r}."]

    examples = []
    for line, words, answer in zip(table.lines, table.cells[text], table.cells[label]):
        if kind == "tagging":
            words, answer = (cell if isinstance(cell, tuple) else tuple(cell.split()) for cell in (words, answer))
            if len(words) != len(answer) or not all(isinstance(part, str) and part for part in (*words, *answer)):
                raise InputError(
                    f"{table.name}, line {line}: {len(words)} words have {len(answer)} tags; each needs one"
                )
        elif isinstance(answer, tuple):
            raise InputError(f"{table.name}, line {line}: the label is a list; a text can have only one")
        if not answer:
            raise InputError(f"{table.name}, line {line}: the label is missing; fill it in or remove the row")
        examples.append(
            Example(" ".join(map(str, words)) if kind != "tagging" and isinstance(words, tuple) else words, answer)
        )
    if empty := sum(not example.text for example in examples):
        notes.append(f"{empty:,} rows have no text, and are kept.")
    if kind == "tagging":
        check_span_tags(table.name, ((line, tag) for line, e in zip(table.lines, examples) for tag in e.label))
    elif (
        label_given is None
        and _type(table.cells[label]) != "number"
        and len(examples) >= 2 * FEWEST_EXAMPLES
        and len(set(table.cells[label])) > 0.8 * len(examples)
    ):
        raise InputError(
            f"{table.name}: nearly every row has a different {table.columns[label]!r}, so those are hardly classes; "
            "name the job with --kind, or the labels with --label-column"
        )
    if kind == "classification" and label_given is None:
        _check_one_label(table, label)
    rows = [[row] for row in range(len(examples))]
    _, groups, more = find_groups(table, hints.group_column, (text, label), rows, by_name=True)
    return examples, notes + more, table.columns[text], groups


def _check_one_label(table: Table, column: int) -> None:
    labels = set(table.cells[column])
    for label in sorted(labels):
        parts = [part.strip() for part in re.split("[,;|]", label)]
        if len(set(parts)) > 1 and set(parts) <= labels and not is_number(label):
            raise InputError(
                f"{table.name}, line {table.lines[table.cells[column].index(label)]}: {label!r} looks like several "
                "labels, and seqlab gives a text one; to make each combination a class, name the column with "
                "--label-column"
            )
