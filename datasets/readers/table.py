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

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
SAMPLE_ROWS, MOST_TITLE_ROWS = 500, 10
QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = tuple[int, list[str]]  # with its line number


class Table(NamedTuple):
    name: str
    columns: list[str]
    cells: list[list[Any]]  # column by column; only JSON has anything but strings
    lines: list[int]
    notes: list[str]
    delimited: bool = True  # rather than JSON, whose columns always have names
    headless: bool = False  # the user has said that the first row is data


def column_number(wanted: str, columns: list[str]) -> int:
    """From a name in any letter case, or a number from 1."""
    folded = [column.casefold() for column in columns]
    if wanted in columns or wanted.casefold() in folded:
        return columns.index(wanted) if wanted in columns else folded.index(wanted.casefold())
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return int(wanted) - 1
    raise ValueError(f"there is no column {wanted!r}; give a number from 1, or one of {', '.join(map(repr, columns))}")


def _quoted_rows(text: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f'line {line}: a quote (") is not closed where its cell ends; write one inside a cell as ""'
        ) from None


def _literal_rows(text: str) -> list[Row]:
    return [(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1)]


def _filled(rows: Iterator[Row] | list[Row]) -> Iterator[Row]:
    stripped = ((line, [cell.strip() for cell in row]) for line, row in rows)
    return ((line, row) for line, row in stripped if any(row))


def _rows(text: str, delimiter: str) -> list[Row]:
    """In a TSV, a quote is ordinary text unless the whole file quotes as spreadsheets do."""
    if delimiter != "\t":
        return list(_filled(_quoted_rows(text, delimiter)))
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


def find_delimiter(text: str) -> tuple[str, float]:
    """The delimiter that gives the most rows one width, and the share of rows that have it."""

    def regularity(delimiter: str) -> float:
        sample = text[: 2**20]
        quoted = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
        readings: list[Iterator[list[str]]] = [quoted]
        if delimiter == "\t":
            readings.append(line.split("\t") for line in sample.split("\n"))
        shares = [0.0]
        for rows in readings:
            widths = [len(row) for row in itertools.islice(rows, SAMPLE_ROWS) if any(map(str.strip, row))]
            shares += [count / len(widths) for width, count in Counter(widths).items() if width > 1]
        return max(shares)

    csv.field_size_limit(max(csv.field_size_limit(), 2**20))
    shares = {delimiter: regularity(delimiter) for delimiter in DELIMITERS}
    # With decimal commas, commas are regular too; so the rarer delimiters come first and need only be nearly as good.
    best = next(delimiter for delimiter, share in shares.items() if share >= 0.9 * max(shares.values()))
    return best, shares[best]


def read_delimited(name: str, text: str, header: bool | None) -> Table:
    delimiter, regularity = find_delimiter(text)
    try:
        rows = _rows(text, delimiter if regularity > 0.3 else "\x1f")  # or there is a single column
    except ValueError as error:
        raise ValueError(f"{name}, {error}") from None
    if not rows:
        raise ValueError(f"{name} has only empty cells")
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    usual = Counter(sum(map(bool, row)) for _, row in rows).most_common(1)[0][0]
    titles = len(list(itertools.takewhile(lambda row: _is_title(row[1], width, usual), rows[:MOST_TITLE_ROWS])))
    if titles and not (titles < len(rows) and header is not False and _has_header(rows[titles:], width)):
        titles = sum(1 for _ in itertools.takewhile(lambda row: len(row[1]) == 1 < width, rows[:titles]))
    notes = [f"Passed over {titles} line{'s' * (titles > 1)} above the table."] if titles else []
    rows = rows[titles:]
    if len(rows[0][1]) > width and len(rows) > 1 and not any(rows[0][1][width:]):
        rows[0] = rows[0][0], rows[0][1][:width]
    elif len(rows[0][1]) == width - 1 and not any(row[-1] for _, row in rows[1:]):
        rows[0][1].append("")
    for line, row in rows:
        if len(row) < width or any(row[width:]):
            hint = f"; a cell that holds {DELIMITERS[delimiter]} needs quotes round it" * (len(row) > width)
            raise ValueError(f"{name}, line {line}: expected {width} cells and found {len(row)}{hint}")

    named = _has_header(rows, width) if header is None else header
    first, rows = (rows[0][1], rows[1:]) if named else ([""] * width, rows)
    if repeated := sum(row == first for _, row in rows):
        notes.append(f"Passed over {repeated} repeats of the header.")
        rows = [(line, row) for line, row in rows if row != first]
    if not rows:
        raise ValueError(f"{name} has a header and no rows")
    cells = [[row[n] for _, row in rows] for n in range(width)]
    while not first[len(cells) - 1] and not any(cells[-1]):
        cells.pop()
    columns = [first[n] or f"column {n + 1}" for n in range(len(cells))]
    layout = f"separated by {DELIMITERS[delimiter]}" if width > 1 else "of one column"
    notes.insert(0, f"Read as a table {layout}, {'with a' if named else 'with no'} header.")
    return Table(name, columns, cells, [line for line, _ in rows], notes, headless=header is False)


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
            raise ValueError(f"{name}, line {number + error.lineno - 1}: not valid JSON ({error.msg})") from None
        records += enumerate(value, 1) if whole else [(number, value)]
    for number, record in records or [(1, None)]:
        if not isinstance(record, dict):
            raise ValueError(f'{name}, line {number}: expected an object such as {{"text": "...", "label": "..."}}')
    columns = list(dict.fromkeys(key for _, record in records for key in record))
    cells = [[_cell(record.get(column)) for _, record in records] for column in columns]
    return Table(name, columns, cells, [number for number, _ in records], ["Read as JSON."], delimited=False)


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_cell, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
