"""CSV, TSV and JSON Lines, as named columns. Every cell stays text, so that a label such as NA is a label."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from seqlab.datasets.readers.header import has_header
from seqlab.datasets.readers.hints import Hints
from seqlab.errors import InputError

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
NO_DELIMITER = "\x1f"
DELIMITED = ("header", "separator", "quote", "encoding")
SAMPLE_ROWS, MOST_TITLE_ROWS = 500, 10
QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = tuple[int, list[str]]  # with its line number


class Table(NamedTuple):
    name: str
    columns: list[str]
    cells: list[list[Any]]  # column by column; only JSON has anything but strings
    lines: list[int]
    notes: list[str]
    hints_used: tuple[str, ...] = ()  # those that said, or could have said, how it is laid out
    headless: bool = False  # the user has said that the first row is data


def column_number(wanted: str, columns: list[str]) -> int:
    """A column's place, from its name in any letter case or its number from 1."""
    folded = [column.casefold() for column in columns]
    if wanted in columns or wanted.casefold() in folded:
        return columns.index(wanted) if wanted in columns else folded.index(wanted.casefold())
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return int(wanted) - 1
    raise InputError(f"there is no column {wanted!r}; give a number from 1, or one of {', '.join(map(repr, columns))}")


def column_names(given: str, columns: list[str]) -> list[str]:
    """Several between commas, unless the whole is one column's name."""
    return [given] if given.casefold() in map(str.casefold, columns) else [name.strip() for name in given.split(",")]


def chosen_columns(table: Table, hints: Hints) -> Table:
    """The table without the columns that the user left out. The columns with a role stay."""
    if not (hints.columns or hints.ignore):
        return table
    roles = list(filter(None, (hints.text_column, hints.label_column, hints.id_column, hints.group_column)))
    roles += column_names(hints.time_column, table.columns) if hints.time_column else []
    if numbered := [role for role in roles if role not in table.columns and role.isdecimal()]:
        raise InputError(f"with columns or ignore, give a column's name, not its number: {numbered[0]}")
    wanted = {column_number(name, table.columns) for name in (*hints.columns, *roles)}
    ignored = {column_number(name, table.columns) for name in hints.ignore}
    if both := wanted & ignored:
        raise InputError(f"{table.columns[min(both)]!r} is both asked for and ignored")
    kept = [n for n in range(len(table.columns)) if n not in ignored and (n in wanted or not hints.columns)]
    if not kept:
        raise InputError(f"every column of {table.name} is ignored")
    return table._replace(columns=[table.columns[n] for n in kept], cells=[table.cells[n] for n in kept])


def _quoted_rows(text: str, delimiter: str, quote: str = '"') -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    quoting: dict[str, Any] = {"quoting": csv.QUOTE_NONE} if quote == "none" else {"quotechar": quote}
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True, **quoting)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"line {line}: a quote ({quote}) is not closed where its cell ends; write one inside a cell as "
            f"{quote}{quote}, or say what quotes cells with --set quote=single or --set quote=none"
        ) from None


def _literal_rows(text: str) -> list[Row]:
    return [(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1)]


def _filled(rows: Iterator[Row] | list[Row]) -> Iterator[Row]:
    stripped = ((line, [cell.strip() for cell in row]) for line, row in rows)
    return ((line, row) for line, row in stripped if any(row))


def _rows(text: str, delimiter: str, quote: str | None) -> list[Row]:
    """In a TSV, a quote is ordinary text unless the whole file quotes as spreadsheets do."""
    if delimiter != "\t" or quote:
        return list(_filled(_quoted_rows(text, delimiter, quote or '"')))
    literal = list(_filled(_literal_rows(text)))
    below_titles = itertools.dropwhile(
        lambda row: len(row) == 1 and row[0].count('"') % 2 == 0, (r for _, r in literal)
    )
    regular = len(set(map(len, below_titles))) == 1
    if regular and not all(QUOTED.fullmatch(cell) for _, row in literal for cell in row if '"' in cell):
        return literal
    try:
        return list(_filled(_quoted_rows(text, delimiter)))
    except ValueError:
        return literal


def regularities(text: str, quote: str | None = None) -> dict[str, float]:
    """For each delimiter, the largest share of rows to which it gives one width."""

    def regularity(delimiter: str) -> float:
        sample = text[: 2**20]
        quoted = csv.reader(
            io.StringIO(sample), delimiter=delimiter, skipinitialspace=True, quotechar="'" if quote == "'" else '"'
        )
        readings: list[Iterator[list[str]]] = [quoted]
        if delimiter == "\t":
            readings.append(line.split("\t") for line in sample.split("\n"))
        shares = [0.0]
        for rows in readings:
            widths = [len(row) for row in itertools.islice(rows, SAMPLE_ROWS) if any(map(str.strip, row))]
            shares += [count / len(widths) for width, count in Counter(widths).items() if width > 1]
        return max(shares)

    csv.field_size_limit(max(csv.field_size_limit(), 2**20))
    return {delimiter: regularity(delimiter) for delimiter in DELIMITERS}


def find_delimiter(shares: dict[str, float]) -> tuple[str, float]:
    # With decimal commas, commas are regular too; so the rarer delimiters come first and need only be nearly as good.
    best = next(delimiter for delimiter, share in shares.items() if share >= 0.9 * max(shares.values()))
    return best, shares[best]


def _sure_delimiter(name: str, text: str, quote: str | None) -> str:
    shares = regularities(text, quote)
    delimiter, regularity = find_delimiter(shares)
    for rival in itertools.takewhile(delimiter.__ne__, DELIMITERS):
        if shares[rival] > 0.5 and rival in text.lstrip().partition("\n")[0]:
            raise InputError(
                f"{name} may be separated by {DELIMITERS[rival]} or by {DELIMITERS[delimiter]}; say which, as in "
                f"--set separator={DELIMITERS[rival][:-1]}, with --set quote=single if its cells are in single quotes"
            )
    return delimiter if regularity > 0.3 else NO_DELIMITER


def read_delimited(name: str, text: str, hints: Hints) -> Table:
    delimiter = hints.separator or _sure_delimiter(name, text, hints.quote)
    try:
        rows = _rows(text, delimiter, hints.quote)
    except ValueError as error:
        raise InputError(f"{name}, {error}") from None
    return table_of_rows(name, rows, hints.header, delimiter)


def table_of_rows(name: str, rows: list[Row], header: bool | None, delimiter: str | None) -> Table:
    """Find the titles and the header among rows that are not empty. A spreadsheet has no `delimiter`."""
    separators = DELIMITERS.get(delimiter or "", repr(delimiter))
    if not rows:
        raise InputError(f"{name} has only empty cells")
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    usual = Counter(sum(map(bool, row)) for _, row in rows).most_common(1)[0][0]
    titles = len(list(itertools.takewhile(lambda row: _is_title(row[1], width, usual), rows[:MOST_TITLE_ROWS])))
    if titles and not (titles < len(rows) and header is not False and _has_header(rows[titles:], width)):
        titles = sum(1 for _ in itertools.takewhile(lambda row: len(row[1]) == 1 < width, rows[:titles]))
    notes = [f"Passed over {titles} {'line' if titles == 1 else 'lines'} above the table."] if titles else []
    rows = rows[titles:]
    if len(rows[0][1]) > width and len(rows) > 1 and not any(rows[0][1][width:]):
        rows[0] = rows[0][0], rows[0][1][:width]
    elif len(rows[0][1]) == width - 1 and not any(row[-1] for _, row in rows[1:]):
        rows[0][1].append("")
    elif len(rows[0][1]) == width - 1 and [row[0] for _, row in rows[1:]] == list(map(str, range(1, len(rows)))):
        rows[0][1].insert(0, "row")  # as R writes its rows' names
    if width - 1 <= (last := len(rows[0][1]) - 1) <= width and last > 1 and _is_mostly_empty(rows[1:], last):
        width = last + 1
        rows = [(line, row + [""] * (len(row) == last)) for line, row in rows]
    for line, row in rows:
        if len(row) < width or any(row[width:]):
            hint = f"; a cell that holds {separators} needs quotes round it" if len(row) > width else ""
            raise InputError(f"{name}, line {line}: expected {width} cells and found {len(row)}{hint}")

    named = _has_header(rows, width) if header is None else header
    first, rows = (rows[0][1], rows[1:]) if named else ([""] * width, rows)
    if repeated := sum(row == first for _, row in rows):
        notes.append(f"Passed over {repeated} repeats of the header.")
        rows = [(line, row) for line, row in rows if row != first]
    if not rows:
        raise InputError(f"{name} has a header and no rows")
    cells = [[row[n] for _, row in rows] for n in range(width)]
    while not first[len(cells) - 1] and not any(cells[-1]):
        cells.pop()
    columns = [first[n] or f"column {n + 1}" for n in range(len(cells))]
    layout = "of one column" if width == 1 else f"separated by {separators}" if delimiter else "from a sheet"
    notes.insert(0, f"Read as a table {layout}, {'with a' if named else 'with no'} header.")
    return Table(
        name,
        columns,
        cells,
        [line for line, _ in rows],
        notes,
        headless=header is False,
        hints_used=DELIMITED if delimiter else ("header",),
    )


def _is_mostly_empty(rows: list[Row], column: int) -> bool:
    """Some programs leave off a row's last cell where it is empty."""
    return any(len(row) > column for _, row in rows) and 2 * sum(any(row[column:]) for _, row in rows) <= len(rows)


def _is_title(row: list[str], width: int, usual: int) -> bool:
    return len(row) < width - 1 or (sum(map(bool, row)) == 1 and bool(row[0]) and usual > 1)


def _has_header(rows: list[Row], width: int) -> bool:
    regular = [row for _, row in rows[1:] if len(row) >= width]
    return has_header(rows[0][1][:width], [[row[n] for row in regular] for n in range(width)])


def read_json(name: str, text: str) -> Table:
    """An object a line, or one array of objects."""
    whole = text.lstrip().startswith("[")
    numbered = [(1, text)] if whole else [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    records: list[tuple[int, Any]] = []
    for number, line in numbered:
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {number + error.lineno - 1}: not valid JSON ({error.msg})") from None
        records += enumerate(value, 1) if whole else [(number, value)]
    for number, record in records or [(1, None)]:
        if not isinstance(record, dict):
            raise InputError(f'{name}, line {number}: expected an object such as {{"text": "...", "label": "..."}}')
    columns = list(dict.fromkeys(key for _, record in records for key in record))
    cells = [[as_cell(record.get(column)) for _, record in records] for column in columns]
    return Table(name, columns, cells, [number for number, _ in records], ["Read as JSON."], hints_used=("encoding",))


def as_cell(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(as_cell, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
