"""A results folder: `runs/` has one file a run, and `study.json` says which of them make up the study."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

import seqlab
from seqlab import arch, datasets
from seqlab.datasets.metrics import BITS_PER_CHARACTER, PERPLEXITY, Array
from seqlab.errors import InputError
from seqlab.options import FILES
from seqlab.reports.results import Gradient, KeptModel, TaskFacts, Timing
from seqlab.run.record import Record
from seqlab.saved import format1
from seqlab.study.file import StudyOrigin
from seqlab.study.job import Finished, Job
from seqlab.system.folder import write_atomically

FORMAT = 2
MANIFEST = "study.json"
# With arch/ and datasets/, this is the code that decides a score.
SCORING_CODE = ("architectures/*.py", "learners/*.py", "run/*.py", "settings/task_loading.py", "study/job.py")

Losses = dict[str, Array]  # of a language model: each validation and test token's


class Stored(BaseModel):
    format: int = FORMAT
    upgrade: ClassVar[Any]  # the function that brings an older one up to date


class StoredRun(Stored):
    upgrade = staticmethod(format1.run)

    key: str | None  # which is also the file's name, unless the file has been copied over another
    machine: dict[str, str]
    record: Record


class RunEntry(BaseModel):
    key: str
    label: str
    task: str  # the name of its row
    role: Literal["trial", "final"]
    trials: int | None = None  # the budget for tuning it, in full runs
    round: int = 1


class Manifest(Stored):
    upgrade = staticmethod(format1.manifest)

    name: str
    title: str
    source: StudyOrigin | None  # its path is relative to this folder
    study: dict[str, Any]  # the study file, as it was read
    machine: dict[str, str]
    seconds: float
    rounds: int = 1  # of seeds, at most
    labels: list[str]
    math_labels: list[str] = []
    tasks: list[TaskFacts]
    runs: list[RunEntry]
    timings: list[Timing] = []
    gradients: list[Gradient] = []
    kept: KeptModel | None = None


def read_stored[Kind: Stored](path: Path, kind: type[Kind]) -> Kind:
    try:
        text = path.read_bytes()
        if (version := Stored.model_validate_json(text).format) > FORMAT:
            raise OSError(f"{path} has format {version}, from a newer seqlab; this one reads up to {FORMAT}")
        return kind.model_validate_json(json.dumps(kind.upgrade(json.loads(text), path)) if version < FORMAT else text)
    except (ValidationError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or was not written by seqlab; `seqlab compare` makes it again") from None


@cache
def code_checksum() -> str:
    sources = [path for package in (arch, datasets) for path in sorted(Path(package.__path__[0]).rglob("*.py"))]
    sources += [path for pattern in SCORING_CODE for path in sorted(Path(seqlab.__file__).parent.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def job_key(job: Job) -> str:
    """Runs with one key have the same settings, data and code. Where the data file lies does not matter."""
    settings = job.settings
    facts = [
        {key: value for key, value in settings.used().items() if key not in FILES},
        [settings.task.argument_values(), settings.architecture.argument_values()],
        [job.scored, job.pilot, job.give_up_at, job.shortened_to],
        [settings.task.checksum, settings.architecture.identity(), code_checksum()],
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


class RunStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "runs"

    def resume_file(self, key: str) -> Path:
        return self.folder.absolute() / f"{key}.unfinished"

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def read(self, key: str) -> StoredRun:
        if not self.path(key).is_file():
            raise InputError(f"{self.path(key)} is missing; `seqlab compare` makes it again")
        stored = read_stored(self.path(key), StoredRun)
        if stored.key not in (key, None):
            raise InputError(f"{self.path(key)} holds another run, {stored.key}; `seqlab compare` makes it again")
        return stored

    def load(self, key: str) -> Record | None:
        """A run that is missing, damaged, another's or out of memory is run again."""
        try:
            stored = self.read(key)
            if stored.record.test_score is not None and stored.record.metric in (
                PERPLEXITY.name,
                BITS_PER_CHARACTER.name,
            ):
                self.losses(key)
            return stored.record if stored.key == key and stored.record.status != "failed" else None
        except (FileNotFoundError, InputError, SafetensorError):
            return None

    def losses(self, key: str) -> Losses:
        with safe_open(path := self.path(key).with_suffix(".safetensors"), "np") as file:
            if file.metadata() != {"key": key}:
                raise InputError(f"{path} holds another run's losses")
            return {split: file.get_tensor(split) for split in ("valid", "test")}

    def save(self, key: str, finished: Finished) -> None:
        record, losses, machine = finished
        if losses:  # first, so that a run that is stored has them
            arrays = {split: values.astype(np.float32) for split, values in losses.items()}
            write_atomically(self.path(key).with_suffix(".safetensors"), save(arrays, {"key": key}))
        write_atomically(self.path(key), StoredRun(key=key, machine=machine, record=record).model_dump_json().encode())
        self.resume_file(key).unlink(missing_ok=True)
