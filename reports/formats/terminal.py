"""A table in the terminal."""

import itertools

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from seqlab.reports.document import Entry, Table
from seqlab.reports.text import printable


def _cell(entry: Entry) -> Text:
    detail = f"\n{printable(entry.detail)}" if entry.detail else ""
    return Text.assemble((printable(entry.value), "bold" if entry.best else ""), (detail, "dim"))


def grid_of(table: Table) -> RichTable:
    grid = RichTable(
        title=Text(printable(table.title), "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for n, name in enumerate(table.header):
        grid.add_column(
            _cell(Entry(name, table.header_details.get(name, ""))), justify="right" if n else "left", overflow="fold"
        )
    for group, rows in itertools.groupby(table.rows, lambda row: row.group):
        if group:
            grid.add_row(Text(printable(group), "bold cyan"))
        for row in rows:
            grid.add_row(*map(_cell, (row.title, *row.entries)))
    return grid


def print_table(table: Table) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(grid_of(table))
    for row in table.rows:
        if row.verdict:
            detail = (
                f" ({row.title.detail.partition(';')[0]})" if row.title.detail and " on " not in row.title.value else ""
            )
            console.print(Text.assemble((printable(row.title.value + detail) + ": ", "bold"), printable(row.verdict)))
    if table.caption:
        console.print(printable(table.caption))
