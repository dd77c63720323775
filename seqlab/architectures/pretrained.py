"""Embeddings to start from: those of a saved model, or a text file of word vectors."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array
from seqlab.datasets.readers.vectors import read_vectors
from seqlab.datasets.task import TaskInterface
from seqlab.errors import InputError
from seqlab.system.data_files import changed_file, file_version, local_path
from seqlab.system.model_file import is_model_file, stored_embeddings


class Pretrained(NamedTuple):
    rows: Array  # the token ids that the file has a vector for
    vectors: Array
    checksum: str


def pretrained_vectors(file: str, task: TaskInterface, checksum: str | None) -> Pretrained:
    """With `checksum`, they must be the vectors that were found when the run was planned."""
    path = local_path(file)
    found = _matched(path, tuple(task.codec.tokens), file_version(path))
    if checksum not in (None, found.checksum):
        raise changed_file(path.name)
    return found


@lru_cache(maxsize=4)
def _matched(path: Path, tokens: tuple[str, ...], version: object) -> Pretrained:
    if is_model_file(path):
        found = stored_embeddings(path)
    else:
        found = read_vectors(path, {spelling for token in tokens for spelling in (token, token.lower())})
    rows = np.array([n for n, token in enumerate(tokens) if token in found or token.lower() in found])
    if not len(rows):
        raise InputError(f"{path} has a vector for none of the task's {len(tokens):,} words")
    vectors = np.array([found[tokens[n] if tokens[n] in found else tokens[n].lower()] for n in rows])
    return Pretrained(rows, vectors, hashlib.sha256(rows.tobytes() + vectors.tobytes()).hexdigest())
