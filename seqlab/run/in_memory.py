"""Data that are not in a file: a DataFrame, arrays or standard input. Workers need a file, so one is lent."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqlab.datasets.readers.formats import HELD_ARRAYS, HELD_FRAME
from seqlab.datasets.readers.frames import hold_frame, is_frame
from seqlab.datasets.readers.sequences import hold_arrays, sequences_of_arrays
from seqlab.errors import InputError

DATA = ("data", "valid_data", "test_data")
STANDARD_INPUT = "-"


def _is_file(value: object) -> bool:
    return value is None or (isinstance(value, str | Path) and str(value) != STANDARD_INPUT)


def _write(key: str, value: Any, folder: Path) -> Path:
    import pandas as pd

    if isinstance(value, str | Path):
        with (path := folder / "stdin").open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        return path
    if isinstance(value, tuple) and len(value) == 2:
        X, y = value
        if not (len(X) and all(isinstance(text, str) for text in X)) or isinstance(X, pd.DataFrame):
            hold_arrays(sequences_of_arrays(X, y), path := folder / f"arrays{HELD_ARRAYS}")
            return path
        if len(X) != len(y):
            raise InputError(f"X has {len(X):,} texts and y has {len(y):,} labels")
        value = pd.DataFrame({"text": list(X), "label": list(y)})
    elif not is_frame(value):
        if getattr(value, "ndim", 0) not in (1, 2):
            raise InputError(
                f"{key} must be a file, a DataFrame, (X, y), or a series as an array, not a {type(value).__name__}"
            )
        value = pd.DataFrame(value)
    hold_frame(value, path := folder / f"DataFrame{HELD_FRAME}")
    return path


@contextmanager
def as_files(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The settings, with a file in place of any other data. It is deleted afterwards, so no copy stays behind."""
    if not (others := [key for key in DATA if not _is_file(settings.get(key))]):
        yield dict(settings)
        return
    with tempfile.TemporaryDirectory(prefix="seqlab-") as root:
        files = {}
        for key in others:
            Path(root, key).mkdir()
            files[key] = _write(key, settings[key], Path(root, key))
        yield {**settings, **files}
