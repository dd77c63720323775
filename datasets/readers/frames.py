"""Tables that pandas reads: DataFrames, Parquet and Excel."""

import datetime
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.datasets.readers.files import check_file
from seqlab.datasets.readers.formats import format_of
from seqlab.datasets.readers.hints import Hints
from seqlab.datasets.readers.table import Table, as_cell, table_of_rows
from seqlab.errors import InputError


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def plain_cell(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(plain_cell, value))
    if isinstance(value, float):
        return "" if math.isnan(value) else as_cell(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and value.tzinfo is None:
        return value.date().isoformat()
    return "" if value is None else str(value).strip()


def _columns(frame: Any) -> list[list[Any]]:
    plain = frame.astype(object).where(frame.notna(), None)
    return [list(map(plain_cell, plain.iloc[:, n].tolist())) for n in range(frame.shape[1])]


def table_of_frame(name: str, frame: Any) -> Table:
    """An index counts as a column if it has a name or holds times."""
    import pandas as pd

    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.rename_axis(frame.index.name or "date")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    if frame.empty:
        raise InputError(f"{name} has no rows")
    names = [f"column {n + 1}" if column == n else str(column) for n, column in enumerate(frame.columns)]
    return Table(name, names, _columns(frame), list(range(1, len(frame) + 1)), [])


def hold_frame(frame: Any, path: Path) -> None:
    table = table_of_frame(path.stem, frame)
    path.write_text(json.dumps([table.columns, table.cells]), "utf-8")


def read_frame(path: Path, hints: Hints) -> Table:
    check_file(path)
    if (form := format_of(path)) == "frame":
        columns, cells = json.loads(path.read_bytes())
        cells = [[tuple(cell) if isinstance(cell, list) else cell for cell in column] for column in cells]
        return Table(path.stem, columns, cells, list(range(1, len(cells[0]) + 1)), [])
    import pandas as pd

    try:
        frame = (
            pd.read_parquet(path)
            if form == "parquet"
            else pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
        )
    except ImportError as error:
        advice = 'in the checkout, run pip install ".[parquet]"' if form == "parquet" else str(error)
        raise OSError(f"{path} needs a library that is not installed; {advice}") from None
    except Exception as error:  # each of pandas' engines has errors of its own
        raise InputError(
            f"{path} cannot be read as {'Parquet' if form == 'parquet' else 'a spreadsheet'}: {error}"
        ) from None
    if form == "parquet":
        return table_of_frame(path.name, frame)
    sheet = _chosen_sheet(path.name, {str(name): cells.size for name, cells in frame.items()}, hints.sheet)
    rows = [(line, list(row)) for line, row in enumerate(zip(*_columns(frame[sheet])), 1) if any(row)]
    table = table_of_rows(path.name, rows, hints.header, None)
    notes = [f"The sheet is {sheet!r}."] if len(frame) > 1 else []
    return table._replace(notes=notes + table.notes, hints_used=(*table.hints_used, "sheet"))


def _chosen_sheet(name: str, sizes: dict[str, int], given: str | None) -> str:
    """Unless told, the first that has anything, if no other has more."""
    sheets = list(sizes)
    names = {str(n): sheet for n, sheet in enumerate(sheets, 1)} | {sheet.casefold(): sheet for sheet in sheets}
    first = next((sheet for sheet in sheets if sizes[sheet]), sheets[0])
    if given is None and sizes[first] == max(sizes.values()):
        return first
    if given is None or given.casefold() not in names:
        raise InputError(f"{name} has the sheets {', '.join(map(repr, sheets))}; name the data's with --set sheet=NAME")
    return names[given.casefold()]
