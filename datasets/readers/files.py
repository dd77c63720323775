"""Users' files as text."""

import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from pathlib import Path

import charset_normalizer

from seqlab.datasets.readers.formats import COMPRESSED
from seqlab.errors import InputError

LARGEST_FILE = 2**30  # bytes, unpacked
# These show in the bytes themselves. Any bytes at all are valid in most others, so those are the user's to name.
UNICODE = ["utf_8", "utf_16", "utf_32"]


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path} has {size / 2**30:.1f} GiB; the limit is {LARGEST_FILE / 2**30:.0f} GiB")


def _only_file(archive: zipfile.ZipFile) -> str:
    """Apart from folders, and the hidden files that macOS adds."""
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"it holds {len(names)} files, and must hold one")
    return names[0]


def _unpacked(path: Path) -> bytes:
    from pandas.io.common import get_handle  # slow to import

    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_file(archive)) as file:
                content = file.read(LARGEST_FILE + 1)
        else:
            with get_handle(path, "rb", compression="infer", is_text=False) as opened:
                content = opened.handle.read(LARGEST_FILE + 1)
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zipfile.BadZipFile,
        tarfile.TarError,
        lzma.LZMAError,
        zlib.error,
    ) as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from None
    if len(content) > LARGEST_FILE:
        raise InputError(f"{path} unpacks to more than the limit of {LARGEST_FILE / 2**30:.0f} GiB")
    return content


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text, with `\\n` line ends, composed accents and no byte order mark."""
    check_file(path)
    content = _unpacked(path) if path.suffix.lower() in COMPRESSED else path.read_bytes()
    encodings = [encoding] if encoding else UNICODE
    match = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=10.0, preemptive_behaviour=False
    ).best()
    if match is None or (text := str(match)).count("\0") > len(text) / 100:
        line = content.decode(encodings[0], "replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding or 'UTF-8'} text; save the file as UTF-8, or name its "
            "encoding, as in --set encoding=cp1252 or --set encoding=shift_jis"
        )
    if not text.strip():
        raise InputError(f"{path} is empty")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", ""))
