"""What the user has said about a file, and what came of reading it."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Hints:
    """None means: work it out."""

    kind: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    time_column: str | None = None
    group_column: str | None = None
    sheet: str | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    quote: str | None = None
    encoding: str | None = None


class Reading(NamedTuple):
    kind: str
    content: Any  # a string, a list of examples, series or sequences
    notes: list[str]
    hints_used: tuple[str, ...] = ()  # those that can matter to a file of this layout, besides its kind
    text_column: str | None = None  # the name of the one that was read
    groups: list[str] | None = None  # of each example
