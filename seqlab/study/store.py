"""A results folder: `runs/` has one file a run, and `study.json` says which of them make up the study."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

import seqlab
from seqlab import arch, datasets
from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Array
from seqlab.folder import write_atomically
from seqlab.pretrained import vectors_checksum
from seqlab.record import Record
from seqlab.reports.results import Gradient, TaskFacts, Timing
from seqlab.settings import Settings
from seqlab.study.protocol import Finished, Job
from seqlab.tasks import load_task

FORMAT = 1
MANIFEST = "study.json"
SCORING_MODULES = (
    "models",
    "pretrained",
    "tasks",
    "trainer",
    "training",
)  # with arch/ and datasets/, all that decides a score

Losses = dict[str, Array]  # of a language model: each validation and test token's


class Stored(BaseModel):
    format: int = FORMAT


class StoredRun(Stored):
    machine: dict[str, str]
    record: Record


class RunEntry(BaseModel):
    key: str
    label: str
    task: str
    role: Literal["trial", "final"]


class Manifest(Stored):
    name: str
    title: str
    study: dict[str, Any]  # the study file, as it was read
    machine: dict[str, str]
    seconds: float
    labels: list[str]
    tasks: list[TaskFacts]
    runs: list[RunEntry]
    timings: list[Timing]
    gradients: list[Gradient]


Kind = TypeVar("Kind", bound=Stored)


def read_stored(path: Path, kind: type[Kind]) -> Kind:
    try:
        text = path.read_bytes()
        if (version := Stored.model_validate_json(text).format) > FORMAT:
            raise OSError(f"{path} has format {version}, from a newer seqlab; this one reads up to {FORMAT}")
        return kind.model_validate_json(text)
    except ValidationError:
        raise ValueError(f"{path} is damaged or was not written by seqlab") from None


@cache
def code_checksum() -> str:
    sources = [path for package in (arch, datasets) for path in sorted(Path(package.__path__[0]).rglob("*.py"))]
    sources += [Path(seqlab.__file__).with_name(f"{module}.py") for module in SCORING_MODULES]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def job_key(job: Job) -> str:
    """Runs with one key have the same settings, data and code. Where the data file lies does not matter."""
    settings = job.settings.model_dump(exclude=set(Settings.FILES))
    facts = [
        settings,
        job.test,
        job.give_up_at,
        load_task(job.settings).checksum,
        vectors_checksum(job.settings.vectors),
        code_checksum(),
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


class RunStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "runs"

    def resume_file(self, key: str) -> Path:
        return self.folder.absolute() / f"{key}.unfinished"

    def read(self, key: str) -> StoredRun:
        return read_stored(self.folder / f"{key}.json", StoredRun)

    def load(self, key: str) -> Record | None:
        """A run that is missing, damaged or out of memory is run again."""
        try:
            record = self.read(key).record
            if record.test_score is not None and record.metric in (PERPLEXITY.name, BITS_PER_CHARACTER.name):
                self.losses(key)
            return None if record.status == "failed" else record
        except (FileNotFoundError, ValueError, SafetensorError):
            return None

    def losses(self, key: str) -> Losses:
        return load_file(self.folder / f"{key}.safetensors")

    def save(self, key: str, finished: Finished) -> None:
        record, losses, machine = finished
        if losses:  # first, so that a run that is stored has them
            write_atomically(
                self.folder / f"{key}.safetensors",
                save({split: own.astype(np.float32) for split, own in losses.items()}),
            )
        stored = StoredRun(machine=machine, record=record)
        write_atomically(self.folder / f"{key}.json", stored.model_dump_json().encode())
        self.resume_file(key).unlink(missing_ok=True)
