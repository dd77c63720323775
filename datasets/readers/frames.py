"""Tables that pandas reads: DataFrames, Parquet and Excel."""

import datetime
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.datasets.readers.files import check_file
from seqlab.datasets.readers.table import Table, as_cell, table_of_rows
from seqlab.errors import InputError

PARQUET, EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
HELD_FRAME = ".frame"  # a DataFrame on its way to the workers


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


def read_frame(path: Path, header: bool | None) -> Table:
    check_file(path)
    if (suffix := path.suffix.lower()) == HELD_FRAME:
        columns, cells = json.loads(path.read_bytes())
        cells = [[tuple(cell) if isinstance(cell, list) else cell for cell in column] for column in cells]
        return Table(path.stem, columns, cells, list(range(1, len(cells[0]) + 1)), [])
    import pandas as pd

    try:
        frame = (
            pd.read_parquet(path)
            if suffix in PARQUET
            else pd.read_excel(path, header=None, dtype=object, na_filter=False)
        )
    except ImportError as error:
        advice = 'in the checkout, run pip install ".[parquet]"' if suffix in PARQUET else str(error)
        raise OSError(f"{path} needs a library that is not installed; {advice}") from None
    except Exception as error:  # each of pandas' engines has errors of its own
        raise InputError(
            f"{path} cannot be read as {'Parquet' if suffix in PARQUET else 'a spreadsheet'}: {error}"
        ) from None
    if suffix in PARQUET:
        return table_of_frame(path.name, frame)
    rows = [(line, list(row)) for line, row in enumerate(zip(*_columns(frame)), 1) if any(row)]
    return table_of_rows(path.name, rows, header, None)
