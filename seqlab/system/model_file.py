"""The file of a saved model: safetensors, with a header in JSON and a checksum of both."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backends import Array
from seqlab.errors import InputError

FORMAT = 4
FIRST_WITH_CHECKSUM = 3


def _metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "np") as file:
            return file.metadata() or {}
    except SafetensorError:
        return {}


def _checksum(header: str, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def is_model_file(path: Path) -> bool:
    return path.is_file() and "seqlab" in _metadata(path)


def not_a_model(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a model that seqlab saved")


def model_file_bytes(header: str, tensors: dict[str, Array]) -> bytes:
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    return save(tensors, {"seqlab": header, "sha256": _checksum(header, tensors)})


def read_model_file(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the tensors, as they were stored."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    metadata = _metadata(path)
    try:
        header = json.loads(metadata["seqlab"])
        if header["format"] > FORMAT:
            raise OSError(f"{path} has format {header['format']}, from a newer seqlab; this one reads up to {FORMAT}")
    except (json.JSONDecodeError, KeyError, TypeError):
        raise not_a_model(path) from None
    with safe_open(path, "np") as file:
        tensors = {name: np.asarray(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    for name, array in tensors.items():
        if array.dtype.kind == "f" and (np.isnan(array).any() or (array == np.inf).any()):
            raise InputError(f"{path} is damaged: its weights {name!r} are not all finite; train the model again")
    if header["format"] >= FIRST_WITH_CHECKSUM and metadata.get("sha256") != _checksum(metadata["seqlab"], tensors):
        raise InputError(f"{path} is damaged: it has changed since seqlab saved it")
    return header, tensors


def stored_embeddings(path: Path) -> dict[str, Array]:
    header, tensors = read_model_file(path)
    tokens = (header.get("codec") or {}).get("tokens")
    table = tensors.get("encoder.E", tensors.get("encoder.W"))
    if table is None or tokens is None:
        raise InputError(f"the model in {path} has no embeddings")
    return dict(zip(tokens, table))
