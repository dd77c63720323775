"""Users' files as text."""

import unicodedata
from pathlib import Path

import charset_normalizer

LARGEST_FILE = 2**30  # bytes
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """The file's text, with `\\n` line ends, composed accents and no byte order mark."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise ValueError(f"{path} has {size / 2**30:.1f} GiB; the limit is {LARGEST_FILE / 2**30:.0f} GiB")
    match = charset_normalizer.from_path(
        path, cp_isolation=ENCODINGS, threshold=10.0, preemptive_behaviour=False
    ).best()
    if match is None or (text := str(match)).count("\0") > len(text) / 100:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8 text")
    if not text.strip():
        raise ValueError(f"{path} is empty")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", ""))
