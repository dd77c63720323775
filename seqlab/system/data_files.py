"""Where a user's data file is in this process, and whether it has changed."""

from pathlib import Path

COPIES: dict[str, Path] = {}  # on a cluster's worker: where its copy of each of the user's files is


def local_path(name: str) -> Path:
    return COPIES.get(name, Path(name))


def file_version(path: Path) -> object:
    """A key for caches, so that an edited file is read again."""
    if not path.is_file():
        return None
    facts = path.stat()
    return path.resolve(), facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size


def changed_file(name: str) -> OSError:
    return OSError(f"{name} changed while it was in use; no score was stored for the change, so run the command again")
