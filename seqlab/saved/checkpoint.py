"""A trained model on disk: a safetensors file of weights, with its settings and vocabulary as JSON in the header."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seqlab.arch.backends import Array
from seqlab.architectures import find_architecture
from seqlab.architectures.base import Architecture
from seqlab.architectures.own_cell import OwnCell, OwnMatrixCell
from seqlab.architectures.own_module import OwnModule
from seqlab.datasets import Forecasting
from seqlab.datasets.jobs.classification import ClassCodec
from seqlab.datasets.jobs.language import TextCodec
from seqlab.datasets.jobs.number_sequences import SequenceCodec
from seqlab.datasets.jobs.pairs import PairCodec
from seqlab.datasets.jobs.series import SeriesCodec
from seqlab.datasets.jobs.tagging import TagCodec
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.vocabulary import TOKENISERS, UNKNOWN
from seqlab.run.learner import Learner, score
from seqlab.run.record import UsedSettings
from seqlab.saved import format1, format2
from seqlab.settings.options import FILES, one_line_errors
from seqlab.settings.resolved import Settings
from seqlab.system.folder import write_atomically

FORMAT = 3
OWN_CELLS: dict[str, type[Architecture]] = {"cell": OwnCell, "matrix cell": OwnMatrixCell}


class Interface(BaseModel):
    """`TaskInterface`, as it is stored."""

    kind: Literal["memory", "text", "classification", "sequences", "tagging", "forecasting", "translation", "frames"]
    vocabulary: PositiveInt | None
    features: NonNegativeInt
    length: PositiveInt
    outputs: PositiveInt
    loss: Literal["softmax", "sigmoid", "squared"]
    readout: Literal["last", "steps", "pooled"]
    sentence_end: NonNegativeInt | None = None
    longest: NonNegativeInt = 0


class Header(BaseModel):
    format: int = FORMAT
    settings: UsedSettings
    origin: Literal["built-in", "cell", "matrix cell", "module"]
    architecture: dict[str, Any]  # all its fields
    own_task: bool  # whether it learnt a user's class, which cannot be loaded again by name
    interface: Interface
    text_column: str | None = None  # of the table that it learnt from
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
            with one_line_errors("the model's file is damaged: "):
                return (OWN_CELLS.get(origin) or type(find_architecture(name))).model_validate(fields)
        if own is None:
            raise ValueError(
                f"this model is a PyTorch module; give its class, as in --arch FILE.py:{fields.get('class_name')}"
            )
        if not isinstance(module := find_architecture(own), OwnModule):
            raise ValueError(f"this model is a PyTorch module, and {module.label} is not one")
        with one_line_errors("the model's file is damaged: "):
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


def write_checkpoint(path: Path, settings: Settings, learner: Learner) -> None:
    check_can_save(path)
    write_atomically(path, checkpoint_bytes(settings, learner))


def _checksum(header: str, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def checkpoint_bytes(settings: Settings, learner: Learner) -> bytes:
    architecture, used, task = settings.architecture, settings.used(), learner.task
    codec = task.calibrated(score(learner, task, "valid")[1]) if isinstance(task, Forecasting) else task.codec
    origin = {OwnCell: "cell", OwnMatrixCell: "matrix cell", OwnModule: "module"}.get(type(architecture), "built-in")
    header = Header.model_validate(
        {
            # A model is passed around, so it keeps the names of its data files but not the folders they were in.
            "settings": used | {key: Path(used[key]).name for key in FILES if key in used},
            "origin": origin,
            "architecture": architecture.model_dump(mode="json", exclude={"code", "vectors"}),
            "own_task": settings.task.code is not None,
            "interface": {key: getattr(task, key) for key in Interface.model_fields},
            "text_column": task.text_column,
            "codec": codec,
        }
    )
    tensors = learner.weights() | ({} if task.prior is None else {"prior": task.prior})
    tensors, text = {name: np.ascontiguousarray(array) for name, array in tensors.items()}, header.model_dump_json()
    return save(tensors, {"seqlab": text, "sha256": _checksum(text, tensors)})


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    try:
        stored = json.loads(_metadata(path) or "")
        if (version := stored["format"]) > FORMAT:
            raise OSError(f"{path} has format {version}, from a newer seqlab; this one reads up to {FORMAT}")
        stored = format1.header(stored) if version == 1 else stored
        header = Header.model_validate_json(json.dumps(format2.header(stored) if version < 3 else stored))
    except (ValidationError, json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise ValueError(f"{path} is damaged, or is not a model that seqlab saved") from None
    with safe_open(path, "np") as file:
        weights = {name: np.asarray(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    for name, array in weights.items():
        if array.dtype.kind == "f" and (np.isnan(array).any() or (array == np.inf).any()):
            raise ValueError(f"{path} is damaged: its weights {name!r} are not all finite; train the model again")
    if not _fits(header) or (version >= 3 and metadata.get("sha256") != _checksum(metadata["seqlab"], weights)):
        raise ValueError(f"{path} is damaged: it has changed since seqlab saved it")
    if version < 3:
        weights = format2.weights(header.origin, header.settings.arch, weights)
    task = TaskInterface()
    vars(task).update(header.interface, codec=header.codec, prior=weights.pop("prior", None))
    return Checkpoint(header, task, weights)


def _fits(header: Header) -> bool:
    """Whether its vocabulary, labels or columns are as many as the model has."""
    codec, task = header.codec, header.interface
    if header.architecture.get("hidden", 1) is None or getattr(codec, "tokeniser", "words") not in TOKENISERS:
        return False
    if codec is None:
        return True
    if isinstance(codec, SeriesCodec):
        return (
            len(codec.scales) == len(codec.columns) > max(codec.targets, default=len(codec.columns))
            and codec.kind == task.kind
        )
    labels, tokens = getattr(codec, "labels", None), getattr(codec, "tokens", None)
    right_labels = labels is None or len(labels) == max(2, task.outputs)
    return (
        codec.kind == task.kind
        and right_labels
        and (tokens is None or (len(tokens) == task.vocabulary and UNKNOWN in tokens))
    )
