"""A trained model on disk: a safetensors file of weights, with its settings and vocabulary as JSON in the header."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from seqlab.arch.backends import Array
from seqlab.architectures import find_architecture
from seqlab.architectures.base import Architecture
from seqlab.architectures.of_cell import CellStack, MatrixModel
from seqlab.architectures.own_module import OwnModule
from seqlab.datasets.jobs.classification import ClassCodec
from seqlab.datasets.jobs.language import TextCodec
from seqlab.datasets.jobs.number_sequences import SequenceCodec
from seqlab.datasets.jobs.pairs import PairCodec
from seqlab.datasets.jobs.series import SeriesCodec
from seqlab.datasets.jobs.tagging import TagCodec
from seqlab.datasets.task import TaskInterface
from seqlab.datasets.text.vocabulary import TOKENISERS, UNKNOWN
from seqlab.errors import InputError
from seqlab.jobs import KINDS
from seqlab.learners.learner import Learner
from seqlab.options import FILES, one_line_errors, one_of
from seqlab.run.record import UsedSettings
from seqlab.saved import format1, format2, format3
from seqlab.settings.resolved import Settings
from seqlab.system.folder import write_atomically
from seqlab.system.model_file import FORMAT, is_model_file, model_file_bytes, not_a_model, read_model_file

UPGRADES = (format1.model, format2.model, format3.model)  # each gives the next format
BY_ORIGIN: dict[str, type[Architecture]] = {"cell": CellStack, "matrix cell": MatrixModel, "module": OwnModule}


class Interface(BaseModel):
    """`TaskInterface`, as it is stored."""

    kind: Annotated[str, one_of((*KINDS, "memory", "frames"), "kind of task")]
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

    def architecture(self, classes: Any = None) -> Architecture:
        """`classes` is the class of a PyTorch module, or a list of those in a hybrid."""
        make = BY_ORIGIN.get(self.header.origin) or type(find_architecture(self.header.settings.arch))
        with one_line_errors("the model's file is damaged: "):
            architecture = make.model_validate(self.header.architecture)
        return architecture.with_classes(
            classes if isinstance(classes, list | tuple) else [] if classes is None else [classes]
        )

    def embeddings(self) -> dict[str, Array]:
        table = self.weights.get("encoder.E", self.weights.get("encoder.W"))
        if table is None or self.task.codec is None:
            raise InputError(f"this {self.header.settings.arch} has no embeddings")
        return dict(zip(self.task.codec.tokens, table))


def check_can_save(path: Path) -> None:
    if path.exists() and not is_model_file(path):
        raise FileExistsError(f"{path} is not a model that seqlab saved, so it is left alone; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_checkpoint(path: Path, settings: Settings, learner: Learner) -> None:
    check_can_save(path)
    write_atomically(path, checkpoint_bytes(settings, learner))


def _check_comes_back(settings: Settings, learner: Learner) -> None:
    """A PyTorch module may hold what no file would, such as a NumPy array that it drew or a counter."""
    loaded = settings.architecture.empty_model(learner.task, settings.training.backend)
    loaded.load(learner.weights())
    batch = next(learner.task.read("valid"))
    losses, answers = learner.evaluate(batch)
    losses_again, answers_again = loaded.evaluate(batch)
    same_words = answers.dtype != object or all(map(np.array_equal, answers, answers_again))
    if not (np.allclose(losses, losses_again, rtol=1e-4, atol=1e-6) and same_words):
        raise InputError(
            f"{settings.architecture.label} is not saved, since it would answer differently once loaded. Keep all that "
            "it draws or changes in parameters and in buffers (register_buffer)"
        )


def checkpoint_bytes(settings: Settings, learner: Learner, calibrated: bool = True) -> bytes:
    architecture = settings.architecture
    used = settings.used()
    task = learner.task
    if architecture.own_code():
        _check_comes_back(settings, learner)
    codec = task.calibrated(lambda batch: learner.evaluate(batch)[1]) if calibrated else task.codec
    origins = {make: origin for origin, make in BY_ORIGIN.items()}
    header = Header.model_validate(
        {
            # A model is passed around, so it keeps the names of its data files but not the folders they were in.
            "settings": used | {key: Path(used[key]).name for key in FILES if key in used},
            "origin": origins.get(type(architecture), "built-in"),
            "architecture": architecture.model_dump(mode="json", exclude={"vectors"}),
            "own_task": settings.task.code is not None,
            "interface": {key: getattr(task, key) for key in Interface.model_fields},
            "text_column": task.text_column,
            "codec": codec,
        }
    )
    tensors = learner.weights() | ({} if task.prior is None else {"prior": task.prior})
    return model_file_bytes(header.model_dump_json(), tensors)


def read_checkpoint(path: Path) -> Checkpoint:
    stored, weights = read_model_file(path)
    try:
        for upgrade in UPGRADES[stored["format"] - 1 :]:
            stored, weights = upgrade(stored, weights)
        header = Header.model_validate_json(json.dumps(stored))
    except (ValidationError, KeyError, TypeError, AttributeError):
        raise not_a_model(path) from None
    if not _fits(header):
        raise InputError(f"{path} is damaged: it has changed since seqlab saved it")
    task = TaskInterface()
    vars(task).update(header.interface, codec=header.codec, prior=weights.pop("prior", None))
    task.text_column = header.text_column
    task.named_columns = {key: name for key, name in header.settings if key.endswith("_column") and name}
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
    is_regression = getattr(codec, "target", None) is not None
    right_labels = labels is None or len(labels) == (0 if is_regression else max(2, task.outputs))
    return (
        task.kind == ("regression" if is_regression else codec.kind)
        and right_labels
        and (tokens is None or (len(tokens) == task.vocabulary and UNKNOWN in tokens))
    )
