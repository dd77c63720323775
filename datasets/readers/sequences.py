"""Labelled sequences of numbers: one to a row, a long table with an id, arrays, or the UEA archive's .ts files."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.jobs.series import filled_from_the_past
from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.columns import repeats
from seqlab.datasets.readers.frames import plain_cell
from seqlab.datasets.readers.groups import find_groups, is_named_as_a_group
from seqlab.datasets.readers.header import is_id
from seqlab.datasets.readers.numbers import read_numbers
from seqlab.datasets.readers.roles import Roles
from seqlab.datasets.readers.table import column_number
from seqlab.datasets.task import Split
from seqlab.datasets.text.labelled import HELD_OUT_SHARE, Example, complete_split, groups_of
from seqlab.errors import InputError

STAMPED = re.compile(r"\([^()]*,([^,()]*)\)")  # (time,value)
FEWEST_HELD_OUT, LARGEST_SHARE = 40, 0.2  # such files are often tiny, and a handful cannot choose a model


class ReadSequences(NamedTuple):
    sequences: list[Array]  # each (steps, features)
    labels: list[str]  # empty where there are none
    columns: list[str] | None = None  # the features, in a long table
    steps: list[str] | None = None  # or the steps, with one sequence to a row
    ids: list[str] | None = None
    groups: list[str] | None = None


def tidy(where: str, values: Any) -> Array:
    """Missing values at the end only mark a shorter sequence. The others are filled from the past."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{where} must be numbers, as (time, features)") from None
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or np.isinf(array).any() or np.isnan(array).all(axis=0).any() or not array.size:
        raise InputError(f"{where} must be finite numbers, as (time, features), with a value for each feature")
    if not np.isnan(array).any():
        return array
    array = filled_from_the_past(array[: np.flatnonzero(~np.isnan(array).all(axis=1))[-1] + 1])
    return filled_from_the_past(array[::-1])[::-1]  # the whole sequence is read before it is labelled


def sequences_of_arrays(X: Any, y: Any = None) -> ReadSequences:
    """X is (examples, time, features) or (examples, time), or a list of sequences of unequal lengths."""
    X = X.to_numpy() if hasattr(X, "to_numpy") else X
    if isinstance(X, str) or not hasattr(X, "__len__") or not len(X):
        raise InputError("X must hold sequences of numbers, as (examples, time, features)")
    sequences = [tidy(f"sequence {n} of X", sequence) for n, sequence in enumerate(X)]
    if len(widths := sorted({sequence.shape[1] for sequence in sequences})) > 1:
        raise InputError(f"the sequences have from {widths[0]} to {widths[-1]} features; each must be (time, features)")
    if y is None:
        return ReadSequences(sequences, [])
    if np.ndim(y) != 1 or len(y) != len(sequences):
        raise InputError(f"y has shape {np.shape(y)}; expected one label for each of the {len(sequences):,} sequences")
    labels = [plain_cell(label) for label in y]
    if "" in labels:
        raise InputError(f"label {labels.index('')} of y is missing")
    return ReadSequences(sequences, labels)


def hold_arrays(given: ReadSequences, path: Path) -> None:
    with path.open("wb") as file:
        np.savez(
            file, values=np.concatenate(given.sequences), lengths=list(map(len, given.sequences)), labels=given.labels
        )


def read_arrays(path: Path) -> ReadSequences:
    with np.load(path) as held:
        return ReadSequences(np.split(held["values"], np.cumsum(held["lengths"])[:-1]), held["labels"].tolist())


def is_ts(text: str) -> bool:
    return bool(re.search(r"^@problemname\b.*^@data\s*$", text[:100_000], re.IGNORECASE | re.MULTILINE | re.DOTALL))


def has_ts_target(text: str) -> bool:
    """Whether its labels are numbers to regress on."""
    return bool(re.search(r"^@targetlabel\s+true", text[:100_000], re.IGNORECASE | re.MULTILINE))


def read_ts(name: str, text: str) -> ReadSequences:
    """After lines that begin with # or @, each is a sequence: its features, and then its label, between colons."""
    sequences = list[Array]()
    labels = list[str]()
    labelled = True
    if not has_ts_target(text) and re.search(
        r"^@(class|target)label false", text[:100_000], re.IGNORECASE | re.MULTILINE
    ):
        labelled = bool(re.search(r"^@classlabel true", text[:100_000], re.IGNORECASE | re.MULTILINE))
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith(("#", "@", "%")):
            features = STAMPED.sub(r"\1", line).split(":")
            if labelled:
                labels.append(features.pop().strip())
            cells = [feature.split(",") for feature in features]
            if len(set(map(len, cells))) != 1 or (sequences and len(cells) != sequences[0].shape[1]):
                raise InputError(f"{name}, line {number}: expected the same features in each line, all of one length")
            columns = [read_numbers(name, column, [number] * len(column), ".") for column in cells]
            sequences.append(tidy(f"{name}, line {number}", np.column_stack(columns)))
    if not sequences:
        raise InputError(f"{name} has no sequences")
    return ReadSequences(sequences, labels)


def sequence_rows(
    roles: Roles, label: int | None, columns: Sequence[str] | None = None, steps: Sequence[str] | None = None
) -> tuple[ReadSequences, list[str]]:
    """`columns` or `steps` are those of the training file, if this is another."""
    table = roles.table
    named_as_groups = [n for n in roles.free if is_named_as_a_group(table.columns[n]) and repeats(table.cells[n])]
    numeric = [n for n in roles.numeric if n != label and n not in named_as_groups]
    if label is not None and "" in table.cells[label]:
        raise InputError(f"{table.name}, line {table.lines[table.cells[label].index('')]}: the label is missing")
    by_id = roles.id_given is not None or any(
        len(set(table.cells[n])) < len(table.lines)
        for n in roles.free
        if n != label and is_id(table.columns[n]) and not (roles.in_rows and n in named_as_groups)
    )
    long = bool(columns) or (not steps and (by_id or roles.time is not None))
    if long and label is not None and roles.id is None:
        raise InputError(
            f"{table.name} has labels in {table.columns[label]!r}, but no texts and no id of each sequence; "
            "name that with --set id_column=NAME, or to forecast a column instead, name it with --label-column"
        )
    wanted = columns or (
        steps if steps and steps[0] in table.columns and steps[-1] != f"column {len(steps) + 1}" else None
    )
    numeric = (
        [column_number(name, table.columns) for name in wanted]
        if wanted
        else [n for n in numeric if not long or n != roles.id]
    )
    if len(numeric) < (1 if long else 2):
        raise InputError(
            f"{table.name} has labels but no texts, and too few columns of numbers for a sequence in each row"
        )
    values = np.column_stack([roles.numbers(n) for n in numeric])
    names = [table.columns[n] for n in numeric]
    said = "" if label is None else f", with its label in {table.columns[label]!r}"

    def grouped(read: ReadSequences, examples: Sequence[Sequence[int]], note: str) -> tuple[ReadSequences, list[str]]:
        if label is None:
            return read, [note]
        taken = {label, *numeric, *roles.time_parts.values(), roles.id if long else None}
        _, groups, notes = find_groups(table, roles.hints.group_column, taken, examples, by_name=False)
        return read._replace(groups=groups), [note, *notes]

    if not long:
        sequences = [tidy(f"{table.name}, line {line}", row) for line, row in zip(table.lines, values)]
        labels = [] if label is None else list(table.cells[label])
        note = f"Each row is a sequence of up to {len(names):,} numbers{said}."
        return grouped(ReadSequences(sequences, labels, steps=names), [[row] for row in range(len(sequences))], note)

    groups = roles.groups()
    labels = []
    times = None if roles.time is None else roles.times(list(groups.values())).seconds
    for name, rows in groups.items():
        groups[name] = rows if times is None else roles.in_time_order(rows, times)
        if label is not None:
            if len(found_labels := {table.cells[label][row] for row in rows}) > 1:
                raise InputError(
                    f"{table.name}: the sequence {name!r} has {len(found_labels)} labels; each must have one"
                )
            labels += found_labels
    sequences = [tidy(f"{table.name}, the sequence {name!r}", values[rows]) for name, rows in groups.items()]
    note = f"Each id is a sequence of {', '.join(map(repr, names))}{said}."
    return grouped(
        ReadSequences(sequences, labels, columns=names, ids=list(groups)),
        [rows.tolist() for rows in groups.values()],
        note,
    )


def as_examples(given: ReadSequences) -> list[Example]:
    """A sequence goes by its checksum, so that copies stay together when examples are split as texts are."""
    return [
        Example(hashlib.sha256(sequence.tobytes()).hexdigest(), label)
        for sequence, label in zip(given.sequences, given.labels)
    ]


def split_sequences(
    name: str,
    given: Mapping[Split, ReadSequences],
    examples: Mapping[Split, list[Example]],
    seed: int,
    notes: list[str],
    regression: bool,
) -> Sequences:
    first = given["train"]
    for split, content in given.items():
        if not content.labels or content.sequences[0].shape[1] != first.sequences[0].shape[1]:
            raise InputError(f"the {split} part of {name} needs labels, and as many features as the training part")
    found = {e.text: sequence for split in given for e, sequence in zip(examples[split], given[split].sequences)}
    share = min(LARGEST_SHARE, max(HELD_OUT_SHARE, FEWEST_HELD_OUT / len(first.labels)))
    parts, more = complete_split(name, examples, seed, share, first.groups, stratified=not regression)
    return Sequences(
        name,
        {split: Ragged.of(found[e.text] for e in examples) for split, examples in parts.items()},
        {split: [e.label for e in examples] for split, examples in parts.items()},
        columns=first.columns,
        steps=first.steps,
        notes=(*notes, *more),
        regression=regression,
        test_groups=groups_of(parts["test"], examples["train"], first.groups),
    )
