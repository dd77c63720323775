"""A checksum of what a PyTorch module does. It sees what a checksum of the code cannot, such as a file that is read."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from seqlab.arch.bodies.pytorch import call, seeded
from seqlab.errors import LIBRARY_FOLDERS, OUR_FOLDERS

NOT_DATA = [*LIBRARY_FOLDERS, *OUR_FOLDERS, Path("/proc"), Path("/sys")]

_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def _note_reading(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            opened.add(os.fsdecode(path))


sys.addaudithook(_note_reading)


@lru_cache(maxsize=64)
def _file_checksum(path: Path, changed: tuple[int, int]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def behaviour_checksum(make: Callable[[], Any], input_size: int, width: int, steps: int) -> str:
    """A checksum of a new module's outputs, in training and out of it, and of the files that it opened."""
    digest = hashlib.sha256()
    opened = set[str]()
    token = _opened.set(opened)
    try:
        with seeded(0), torch.no_grad():
            module = make()
            x = torch.randn(2, steps, input_size)
            for training in (False, True):
                digest.update(call(module.train(training), x.clone(), width).double().numpy().tobytes())
    finally:
        _opened.reset(token)
    for path in sorted(Path(name).resolve() for name in opened):
        # Code is read only at its first import, and the fingerprint has it.
        if path.is_file() and path.suffix not in (".py", ".pyc") and not any(map(path.is_relative_to, NOT_DATA)):
            facts = path.stat()
            digest.update(_file_checksum(path, (facts.st_mtime_ns, facts.st_ctime_ns)))
    return digest.hexdigest()[:16]
