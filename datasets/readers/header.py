"""Whether a table's first row names its columns, and what the usual names mean."""

import re

from seqlab.datasets.readers.numbers import is_missing, is_number

TEXT_NAMES = {"text", "sentence", "review", "message", "body", "content", "document", "tweet", "comment", "question"}
TEXT_NAMES |= {"tokens", "words", "utterance"}
LABEL_NAMES = {"label", "labels", "class", "category", "sentiment", "target", "topic", "intent", "tag", "tags", "y"}
LABEL_NAMES |= {"ner tags", "polarity"}
SOURCE_NAMES = {"source", "src", "input", "from", "prompt", "article", "document", "text", "question"}
TARGET_NAMES = {"target", "tgt", "output", "to", "summary", "translation", "answer", "response"}
ID_NAMES = {"id", "index", "idx", "row", "no", "uid", "uuid", "unnamed 0"}
TIME_NAMES = {
    "date",
    "time",
    "timestamp",
    "datetime",
    "year",
    "month",
    "week",
    "day",
    "period",
    "quarter",
    "t",
    "step",
    "ds",
}
MOST_NAME_WORDS = 4


def plain(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def is_id(name: str) -> bool:
    return plain(name) in ID_NAMES or plain(name).endswith(" id")


def has_header(first: list[str], columns: list[list[str]]) -> bool:
    """`columns` holds the cells below `first`."""
    if any(len(cell.split()) > 2 * MOST_NAME_WORDS for cell in first):
        return False
    votes = []
    for cell, column in zip(first, columns):
        sample = [value for value in column[:1000] if value]
        given = [value for value in sample if not is_missing(value)]
        if given and 2 * sum(map(is_number, given)) > len(given):
            votes.append(None if is_missing(cell) else not is_number(cell))
        elif sample and 2 * len(set(sample)) <= len(sample):  # a column of labels: is this one of them?
            again = 2 * column.count(cell) > len(column) / len(set(sample)) or cell.casefold() in map(
                str.casefold, column
            )
            named = plain(cell) in LABEL_NAMES or all(len(name.split()) <= MOST_NAME_WORDS for name in first)
            votes.append(named and not (again and plain(cell) not in LABEL_NAMES))
    names = TEXT_NAMES | LABEL_NAMES | ID_NAMES | TIME_NAMES | SOURCE_NAMES | TARGET_NAMES
    return True in votes or (False not in votes and any(plain(cell) in names for cell in first))
