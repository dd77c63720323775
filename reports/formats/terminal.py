"""A table in the terminal."""

import itertools
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from seqlab.reports.document import Entry, Table
from seqlab.reports.formats.splitting import even_parts
from seqlab.reports.text import printable

SHORT_VALUE, LONGEST_WORD, TITLE_ROOM, GAP = 10, 20, 20, 2  # in characters


def _cell(entry: Entry) -> Text:
    detail = f"\n{printable(entry.detail)}" if entry.detail else ""
    return Text.assemble((printable(entry.value), "bold" if entry.best else ""), (detail, "dim"))


def _least_width(entries: Sequence[Entry]) -> int:
    """A short value stays on one line. Longer text wraps between its words."""
    pieces = [piece for entry in entries for piece in (*entry.value.split(), *entry.detail.split())]
    pieces += [entry.value for entry in entries if len(entry.value) <= SHORT_VALUE]
    return min(LONGEST_WORD, max([1, *(cell_len(printable(piece)) for piece in pieces)]))


def _full_width(entries: Sequence[Entry]) -> int:
    return max(1, *(cell_len(printable(text)) for entry in entries for text in (entry.value, entry.detail)))


class Grid:
    """Where the columns would not fit side by side, they are shown a few at a time."""

    def __init__(self, table: Table) -> None:
        self.table = table
        lines = [[row.title, *row.entries] for row in table.rows]
        columns = [list(column) for column in zip(table.headings, *lines)]
        columns[0] += [Entry(row.group) for row in table.rows]
        self.least = [_least_width(column) for column in columns]
        # The small print under a heading may wrap as much as it must.
        self.full = [
            max(least, _full_width([Entry(heading.value), *cells]))
            for least, (heading, *cells) in zip(self.least, columns)
        ]
        self.least[0] = max(self.least[0], min(self.full[0], TITLE_ROOM))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = even_parts([width + GAP for width in self.least[1:]], options.max_width - self.least[0] - GAP)
        for number, part in enumerate(parts or [range(0)]):
            widths = self._widths([0, *(column + 1 for column in part)], options.max_width)
            yield self._part(widths, title="" if number else self.table.title)

    def _widths(self, columns: list[int], room: int) -> dict[int, int]:
        """The room that is left goes to the columns that wrap most."""
        widths = {n: self.least[n] for n in columns}
        for _ in range(room - sum(widths.values()) - GAP * len(columns)):
            tightest = max(columns, key=lambda n: self.full[n] / widths[n])
            widths[tightest] = min(widths[tightest] + 1, self.full[tightest])
        return widths

    def _part(self, widths: dict[int, int], title: str) -> RichTable:
        grid = RichTable(
            title=Text(printable(title), "bold"),
            title_justify="left",
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            collapse_padding=True,
        )
        headings = self.table.headings
        for n, width in widths.items():
            grid.add_column(_cell(headings[n]), justify="right" if n else "left", overflow="fold", width=width)
        for group, rows in itertools.groupby(self.table.rows, lambda row: row.group):
            if group:
                grid.add_row(Text(printable(group), "bold cyan"))
            for row in rows:
                line = [row.title, *row.entries]
                grid.add_row(*(_cell(line[n]) for n in widths))
        return grid


def print_table(table: Table) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(Grid(table))
    for row in table.rows:
        if row.verdict:
            detail = (
                f" ({row.title.detail.partition(';')[0]})" if row.title.detail and " on " not in row.title.value else ""
            )
            console.print(Text.assemble((printable(row.title.value + detail) + ": ", "bold"), printable(row.verdict)))
    if table.caption:
        console.print(printable(table.caption))
