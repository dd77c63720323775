"""Labels, ids and categories that differ only in letter case, a full stop, or as 1 and 1.0 do, are one."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from seqlab.datasets.readers.columns import column_types, repeats
from seqlab.datasets.readers.numbers import is_number
from seqlab.datasets.readers.table import Table
from seqlab.datasets.task import Split
from seqlab.datasets.text.labelled import Example
from seqlab.datasets.text.vocabulary import plain_spelling


def _folded(name: str) -> str:
    """Single letters are left alone, since A and a may well be two classes."""
    if len(parts := re.split("[,;|]", name)) > 1 and not is_number(name):  # a set of labels, in any order
        return ",".join(sorted(_folded(part.strip()) for part in parts))
    return name if len(name) == 1 else re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", plain_spelling(name)).casefold()


def _respelt(names: Iterable[str], what: str) -> tuple[dict[str, str], list[str]]:
    """Each rarer spelling → the commonest. Also returns a note on each."""
    counts = Counter(names)
    usual = {_folded(name): name for name, _ in reversed(counts.most_common())}
    renamed = {name: usual[_folded(name)] for name in counts if usual[_folded(name)] != name}
    return renamed, [f"The {what} {old!r} ({counts[old]:,} rows) is read as {new!r}." for old, new in renamed.items()]


def merge_spellings(parts: Mapping[Split, list[Example]]) -> tuple[dict[Split, list[Example]], list[str]]:
    renamed, notes = _respelt((example.label for examples in parts.values() for example in examples), "label")
    merged = {split: [e._replace(label=renamed.get(e.label, e.label)) for e in part] for split, part in parts.items()}
    return merged, notes


def with_usual_spellings(table: Table) -> Table:
    """A table of numbers, with one spelling for each name of a series, category or class."""
    columns, notes = list(table.cells), list(table.notes)
    for n, kind in enumerate(column_types(table)):
        if kind == "words" and repeats(columns[n]):
            renamed, column_notes = _respelt(columns[n], "value")
            columns[n] = [renamed.get(cell, cell) for cell in columns[n]]
            notes += column_notes
    return table._replace(cells=columns, notes=notes)
