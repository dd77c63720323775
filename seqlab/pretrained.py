"""Embeddings to start from: those of a saved model, or a text file of word vectors."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from seqlab.arch.backend import Array
from seqlab.checkpoint import is_checkpoint, read_checkpoint
from seqlab.datasets import Task
from seqlab.datasets.download import file_checksum
from seqlab.datasets.readers.vectors import read_vectors
from seqlab.tasks import file_version, local_path


def pretrained_vectors(file: str, task: Task) -> tuple[Array, Array]:
    """The token ids that the file has a vector for, and those vectors."""
    return _matched(local_path(file), tuple(task.codec.tokens), file_version(local_path(file)))


def vectors_checksum(file: str | None) -> str | None:
    return None if file is None else _checksum(Path(file), file_version(Path(file)))


@lru_cache(maxsize=4)
def _checksum(path: Path, version: object) -> str:
    return file_checksum(path)


@lru_cache(maxsize=4)
def _matched(path: Path, tokens: tuple[str, ...], version: object) -> tuple[Array, Array]:
    if is_checkpoint(path):
        found = read_checkpoint(path).embeddings()
    else:
        found = read_vectors(path, {spelling for token in tokens for spelling in (token, token.lower())})
    rows = [n for n, token in enumerate(tokens) if token in found or token.lower() in found]
    if not rows:
        raise ValueError(f"{path} has a vector for none of the task's {len(tokens):,} words")
    return np.array(rows), np.array([found[tokens[n] if tokens[n] in found else tokens[n].lower()] for n in rows])
