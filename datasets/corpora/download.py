"""Corpus files: fetched on first use from a pinned URL, checked, and kept."""

import hashlib
import os
import sys
from pathlib import Path
from typing import NamedTuple

import platformdirs

from seqlab.errors import InputError


class Download(NamedTuple):
    path: str  # in the cache
    url: str
    sha256: str


def cache_folder() -> Path:
    return Path(os.environ.get("SEQLAB_DATA") or platformdirs.user_cache_path("seqlab") / "corpora").expanduser()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(source: Download) -> Path:
    path = cache_folder() / source.path
    if path.exists():
        # Not left to pooch, which would replace a file that the user put there.
        if file_checksum(path) != source.sha256:
            raise InputError(f"{path} is not the published file (its SHA-256 differs); remove it to download it again")
        return path

    import pooch  # slow to import, and needed once

    pooch.get_logger().setLevel("WARNING")
    print(f"Downloading {source.url}", file=sys.stderr)
    try:
        pooch.retrieve(source.url, f"sha256:{source.sha256}", path.name, path.parent)
    except (OSError, ValueError) as error:
        cause = "what arrived had the wrong SHA-256" if "SHA256" in str(error) else type(error).__name__
        raise OSError(f"could not download {source.url} ({cause}); try again, or save it yourself as {path}") from None
    return path
