"""Rows round a spreadsheet's numbers that are not data: a second row of headings or of units, and totals."""

from seqlab.datasets.readers.header import TIME_NAMES, plain
from seqlab.datasets.readers.numbers import is_missing, is_number
from seqlab.datasets.readers.table import Table
from seqlab.datasets.readers.times import is_date

TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}


def without_margins(table: Table) -> Table:
    def row(n: int) -> list[str]:
        return [str(cells[n]) for cells in table.cells]

    def names(cells: list[str]) -> tuple[bool, int]:
        """How much a row looks like the columns' names."""
        given = {plain(cell) for n, cell in enumerate(cells, 1) if cell != f"column {n}"} - {""}
        return bool(given & TIME_NAMES), len(given)

    columns = table.columns
    notes = []
    start = 0
    stop = len(table.lines)
    # In a lone column, this could as well be a missing value.
    may_be_names = stop > 1 and len(columns) > 1 and not table.headless
    if (
        may_be_names
        and not any(is_number(cell) or is_date(cell) for cell in row(0))
        and not all(map(is_missing, row(0)))
    ):
        if names(row(0)) > names(columns):
            columns = [name or above for name, above in zip(row(0), columns)]
        notes.append(f"Line {table.lines[0]} is read as a second row of the header.")
        start = 1
    totals = [{n for n, cell in enumerate(row(at)) if plain(cell) in TOTALS} for at in (start, -1)]
    marked = totals[1] - totals[0]  # a column that says "total" all the way down marks no row
    while stop > start + 1 and any(plain(row(stop - 1)[n]) in TOTALS for n in marked):
        stop -= 1
        notes.append(f"Passed over line {table.lines[stop]}, which sums up the others.")
    cells = [column[start:stop] for column in table.cells]
    return table._replace(columns=columns, cells=cells, lines=table.lines[start:stop], notes=table.notes + notes)
