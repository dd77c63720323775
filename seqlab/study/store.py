"""A results folder: `runs/` has one file a run, and `study.json` says which of them make up the study."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

import seqlab
from seqlab import arch, datasets
from seqlab.folder import write_atomically
from seqlab.machine import describe_machine
from seqlab.record import Record
from seqlab.reports.results import Gradient, TaskFacts, Timing
from seqlab.settings import Settings
from seqlab.study.protocol import Job
from seqlab.tasks import load_task

FORMAT = 1
MANIFEST = "study.json"
SCORING_MODULES = ("models", "tasks", "trainer", "training")  # with arch/ and datasets/, all that decides a score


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
def _code_checksum() -> str:
    sources = [path for package in (arch, datasets) for path in sorted(Path(package.__path__[0]).rglob("*.py"))]
    sources += [Path(seqlab.__file__).with_name(f"{module}.py") for module in SCORING_MODULES]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def job_key(job: Job) -> str:
    """Runs with one key have the same settings, data and code. Where the data file lies does not matter."""
    settings = job.settings.model_dump(exclude=set(Settings.FILES))
    facts = [settings, job.test, job.give_up_at, load_task(job.settings).checksum, _code_checksum()]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


class RunStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "runs"

    def read(self, key: str) -> StoredRun:
        return read_stored(self.folder / f"{key}.json", StoredRun)

    def load(self, key: str) -> Record | None:
        """A run that is missing or damaged is run again."""
        try:
            return self.read(key).record
        except (FileNotFoundError, ValueError):
            return None

    def save(self, key: str, record: Record) -> None:
        stored = StoredRun(machine=describe_machine(), record=record)
        write_atomically(self.folder / f"{key}.json", stored.model_dump_json().encode())
