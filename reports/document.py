"""A report before it has a format. All its strings are plain text; each format escapes them."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Entry(NamedTuple):
    value: str
    detail: str = ""  # in small print: the spread, or how many seeds
    best: bool = False


@dataclass(frozen=True)
class Row:
    title: Entry
    entries: list[Entry]
    verdict: str = ""
    group: str = ""  # rows that share it stand under one heading


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    header: list[str]
    rows: list[Row]
    caption: str = ""
    header_details: dict[str, str] = field(default_factory=dict)  # small print under a heading

    @property
    def headings(self) -> list[Entry]:
        return [Entry(name, self.header_details.get(name, "")) for name in self.header]


@dataclass(frozen=True)
class Picture:
    name: str
    title: str  # the question that it answers
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Shaded:
    """Text with a colour behind each token."""

    title: str
    caption: str
    tokens: list[str]
    shades: list[float]  # from −1 to 1


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    shaded: list[Shaded] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)  # paragraphs after the tables


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    sections: list[Section]
    math_labels: tuple[str, ...] = ()  # wherever one of these stands, its $...$ is mathematics
    unfinished: bool = False
