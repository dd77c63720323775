"""What a file's suffix says of its format. Any other file is told by what it holds."""

from pathlib import Path
from typing import Literal

COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
HELD_FRAME, HELD_ARRAYS = ".frame", ".arrays"  # a DataFrame, or arrays, on the way to the workers

Format = Literal["commas", "tabs", "json", "conll", "parquet", "workbook", "frame", "arrays", "unknown"]
SUFFIXES: dict[Format, tuple[str, ...]] = {
    "commas": (".csv",),
    "tabs": (".tsv", ".tab"),
    "json": (".json", ".jsonl", ".ndjson"),
    "conll": (".conll", ".conllu", ".conllx", ".conll03", ".conll2003", ".bio", ".bioes"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "frame": (HELD_FRAME,),
    "arrays": (HELD_ARRAYS,),
}
FRAMES = ("parquet", "workbook", "frame")  # tables that are not text
TABLES = ("commas", "tabs", "json", *FRAMES)


def format_of(path: Path) -> Format:
    """The format of the file, or of the one within if it is compressed."""
    suffix = (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()
    return next((name for name, suffixes in SUFFIXES.items() if suffix in suffixes), "unknown")
