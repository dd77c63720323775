"""A trained model on disk: a safetensors file of weights, with its settings and vocabulary as JSON in the header."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backends import Array
from seqlab.architectures import find_architecture
from seqlab.architectures.base import Architecture
from seqlab.architectures.own_cell import OwnCell, OwnMatrixCell
from seqlab.architectures.own_module import OwnModule
from seqlab.datasets.jobs.classification import ClassCodec
from seqlab.datasets.jobs.forecasting import SeriesCodec
from seqlab.datasets.jobs.language import TextCodec
from seqlab.datasets.jobs.number_sequences import SequenceCodec
from seqlab.datasets.jobs.pairs import PairCodec
from seqlab.datasets.jobs.tagging import TagCodec
from seqlab.datasets.task import TaskInterface
from seqlab.run.record import UsedSettings
from seqlab.saved import format1, format2
from seqlab.settings.options import FILES
from seqlab.settings.resolved import Settings
from seqlab.system.folder import write_atomically

FORMAT = 3
OWN_CELLS: dict[str, type[Architecture]] = {"cell": OwnCell, "matrix cell": OwnMatrixCell}


class Header(BaseModel):
    format: int = FORMAT
    settings: UsedSettings
    origin: Literal["built-in", "cell", "matrix cell", "module"]
    architecture: dict[str, Any]  # all its fields
    own_task: bool  # whether it learnt a user's class, which cannot be loaded again by name
    interface: dict[str, Any]
    codec: (
        Annotated[
            TextCodec | ClassCodec | TagCodec | SeriesCodec | PairCodec | SequenceCodec, Field(discriminator="kind")
        ]
        | None
    )


class Checkpoint(NamedTuple):
    header: Header
    task: TaskInterface
    weights: dict[str, Array]

    def architecture(self, own: Any = None) -> Architecture:
        """`own` is the class of a PyTorch module. A file holds no code, so that loading it can run none."""
        origin, fields, name = self.header.origin, self.header.architecture, self.header.settings.arch
        if origin != "module":
            if own is not None:
                raise ValueError(f"this {name} needs no class to be loaded, so leave arch out")
            return (OWN_CELLS.get(origin) or type(find_architecture(name))).model_validate(fields)
        if own is None:
            raise ValueError(
                f"this model is a PyTorch module; give its class, as in --arch FILE.py:{fields['class_name']}"
            )
        if not isinstance(module := find_architecture(own), OwnModule):
            raise ValueError(f"this model is a PyTorch module, and {module.label} is not one")
        return OwnModule.model_validate(fields | {"code": module.code})

    def embeddings(self) -> dict[str, Array]:
        table = self.weights.get("encoder.E", self.weights.get("encoder.W"))
        if table is None or self.task.codec is None:
            raise ValueError(f"this {self.header.settings.arch} has no embeddings")
        return dict(zip(self.task.codec.tokens, table))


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


def write_checkpoint(path: Path, settings: Settings, task: TaskInterface, weights: dict[str, Array]) -> None:
    check_can_save(path)
    architecture, used = settings.architecture, settings.used()
    origin = {OwnCell: "cell", OwnMatrixCell: "matrix cell", OwnModule: "module"}.get(type(architecture), "built-in")
    header = Header.model_validate(
        {
            # A model is passed around, so it keeps the names of its data files but not the folders they were in.
            "settings": used | {key: Path(used[key]).name for key in FILES if key in used},
            "origin": origin,
            "architecture": architecture.model_dump(mode="json", exclude={"code", "vectors"}),
            "own_task": settings.task.code is not None,
            "interface": {
                key: getattr(task, key) for key in TaskInterface.__annotations__ if key not in ("prior", "codec")
            },
            "codec": task.codec,
        }
    )
    tensors = weights | ({} if task.prior is None else {"prior": task.prior})
    write_atomically(path, save(tensors, {"seqlab": header.model_dump_json()}))


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    try:
        stored = json.loads(_metadata(path) or "")
        if (version := stored["format"]) > FORMAT:
            raise OSError(f"{path} has format {version}, from a newer seqlab; this one reads up to {FORMAT}")
        header = Header.model_validate_json(json.dumps(format1.header(stored) if version == 1 else stored))
    except (ValidationError, json.JSONDecodeError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged, or is not a model that seqlab saved") from None
    with safe_open(path, "np") as file:
        weights = {name: np.asarray(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    if version < 3:
        weights = format2.weights(header.origin, header.settings.arch, weights)
    task = TaskInterface()
    vars(task).update(header.interface, codec=header.codec, prior=weights.pop("prior", None))
    return Checkpoint(header, task, weights)
