"""A trained model on disk: a safetensors file of weights, with its settings and vocabulary as JSON in the header."""

import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backend import Array
from seqlab.datasets.classification import ClassCodec
from seqlab.datasets.forecasting import SeriesCodec
from seqlab.datasets.language import TextCodec
from seqlab.datasets.pairs import PairCodec
from seqlab.datasets.tagging import TagCodec
from seqlab.datasets.task import Ports
from seqlab.folder import write_atomically
from seqlab.settings import Settings

FORMAT = 1


class Header(BaseModel):
    format: int = FORMAT
    settings: Settings
    ports: dict[str, Any]
    codec: Annotated[TextCodec | ClassCodec | TagCodec | SeriesCodec | PairCodec, Field(discriminator="kind")] | None


class Checkpoint(NamedTuple):
    settings: Settings
    ports: Ports
    weights: dict[str, Array]

    def embeddings(self) -> dict[str, Array]:
        table = self.weights.get("encoder.E", self.weights.get("encoder.W"))
        if table is None or self.ports.codec is None:
            raise ValueError(f"this {self.settings.arch} has no embeddings")
        return dict(zip(self.ports.codec.tokens, table))


def _metadata(path: Path) -> str | None:
    try:
        with safe_open(path, "np") as file:
            return (file.metadata() or {}).get("seqlab")
    except SafetensorError:
        return None


def is_checkpoint(path: Path) -> bool:
    return path.is_file() and _metadata(path) is not None


def check_can_save(path: Path) -> None:
    if path.exists() and not is_checkpoint(path):
        raise FileExistsError(f"{path} is not a model that seqlab saved, so it is left alone; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    check_can_save(path)
    settings, ports, weights = checkpoint
    plain = {key: getattr(ports, key) for key in Ports.__annotations__ if key not in ("prior", "codec")}
    # A model is passed around, so it keeps the names of its data files but not the folders they were in.
    names = {key: Path(value).name for key in Settings.FILES if (value := getattr(settings, key))}
    header = Header(settings=settings.but(**names), ports=plain, codec=ports.codec)
    tensors = weights | ({} if ports.prior is None else {"prior": ports.prior})
    write_atomically(path, save(tensors, {"seqlab": header.model_dump_json()}))


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    try:
        text = _metadata(path) or ""
        if (version := json.loads(text)["format"]) > FORMAT:
            raise OSError(f"{path} has format {version}, from a newer seqlab; this one reads up to {FORMAT}")
        header = Header.model_validate_json(text)
    except (ValidationError, json.JSONDecodeError, KeyError):
        raise ValueError(f"{path} is damaged, or is not a model that seqlab saved") from None
    with safe_open(path, "np") as file:
        weights = {name: np.asarray(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    ports = Ports()
    vars(ports).update(header.ports, codec=header.codec, prior=weights.pop("prior", None))
    return Checkpoint(header.settings, ports, weights)
