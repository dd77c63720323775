"""From a task's settings to the task."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from seqlab.arch.checks import known
from seqlab.datasets import SYNTHETIC, Corpus, Task
from seqlab.datasets.corpora import CORPORA, load_corpus
from seqlab.datasets.corpora.errands import errands
from seqlab.datasets.corpora.manual import manual_text
from seqlab.datasets.jobs.multi_label import Frames, NextFrame
from seqlab.datasets.jobs.number_sequences import Sequences
from seqlab.datasets.jobs.series import Series
from seqlab.datasets.readers import Hints, read_file
from seqlab.datasets.readers.formats import format_of
from seqlab.datasets.synthetic.base import SyntheticTask
from seqlab.datasets.synthetic.checks import checked_task, task_checksum
from seqlab.datasets.task import SPLITS, Split
from seqlab.datasets.text.labelled import Labelled
from seqlab.errors import InputError
from seqlab.jobs import job_of, job_of_data, job_of_reading
from seqlab.jobs.base import Splitting
from seqlab.jobs.labels import task_of
from seqlab.options import Reasons, Values
from seqlab.own.arguments import arguments_of
from seqlab.own.files import OWN_CODE, find_class, is_own, register
from seqlab.settings.task import TaskSettings
from seqlab.system.data_files import changed_file, file_version, local_path

BUILT_IN = {name: task.summary for name, task in SYNTHETIC.items()}
BUILT_IN["pydoc"] = "predict the next character of the Python manual in the standard library"
BUILT_IN["errands"] = "say who has what, when every name is new"
TASKS = BUILT_IN | {name: entry["summary"] for name, entry in CORPORA.items()}
TASK_ARGUMENTS = {
    name: {argument.name: argument.description for argument in arguments_of(task, after=1)}
    for name, task in SYNTHETIC.items()
}

Data = Corpus | Labelled | Series | Sequences | Frames


class Files(NamedTuple):
    """A user's files, and how to read them."""

    paths: tuple[tuple[Split, Path], ...]
    hints: Hints
    unit: str | None
    seed: int


def find_task(given: Values) -> TaskSettings:
    """Enough settings to load the task that `given` names: a built-in one, a user's class or a user's file."""
    source = given.get("task")
    if (source is None) == (given.get("data") is None):
        raise InputError("give either a task (see `seqlab list`) or a data file")
    make: Any = None
    if source is None:
        settings = TaskSettings()
    elif is_own(source):
        found = find_class(source, lambda value: issubclass(value, SyntheticTask), "subclass of SyntheticTask")
        make = found.make
        settings = TaskSettings(task=found.make.name, code=register(found))
    else:
        settings = TaskSettings(task=known(str(source).lower(), TASKS, "task"))
        make = SYNTHETIC.get(str(settings.task))
    if make is None:
        return settings.with_fields({key: value for key, value in given.items() if key != "task"})
    settings = settings.but(arguments=arguments_of(make, after=1)).with_arguments(given)
    length = given.get("length", make.possible_length(**settings.argument_values()))
    return settings.with_fields({"length": length, "solved_at": given.get("solved_at")})


def load_task(settings: TaskSettings) -> Task:
    task = _load_task(settings)
    if settings.solved_at is not None and isinstance(task, SyntheticTask) and type(task).threshold is not None:
        task.threshold = settings.solved_at or None
    return task


def _load_task(settings: TaskSettings) -> Task:
    task: Task
    if settings.code:
        return _own_task(settings)
    if settings.task in SYNTHETIC:
        task = SYNTHETIC[settings.task](settings.length, **settings.argument_values())
    else:
        data = _built_in(settings.task, settings.unit) if settings.task else _own_data(settings)[0]
        is_music = isinstance(data, Frames)  # which comes only from a corpus, and so is no job
        task = task_of(NextFrame, data) if is_music else job_of_data(data).task(data, settings.length, settings.horizon)
    task.built_in = settings.task is not None
    return task


def unused_by_task(settings: TaskSettings, task: Task) -> Reasons:
    name = task.name
    job = job_of(task) if task.codec else None
    reasons: dict[str, str] = {}
    if settings.task:
        about_files = "valid_data", "test_data", "split_seed", *Hints.__annotations__
        reasons |= dict.fromkeys(about_files, f"it says how to read a data file, and {name} is not one")
    else:
        reasons |= unused_hints(name, task.kind, _own_data(settings)[1])
        if job_of(task).splits_in_order:
            reasons["split_seed"] = f"{name} is split in order, not at random"
        elif settings.valid_data and settings.test_data:
            reasons["split_seed"] = "all three splits were given"
    if not (job and job.has_units) or (settings.task and not task.is_stream):  # a corpus of pairs has its own unit
        reasons["unit"] = f"{name} is not a text to model, nor a file of pairs"
    if not (job and job.has_horizon):
        reasons["horizon"] = f"it is for a series in a data file, and {name} is not one"
    if not (isinstance(task, SyntheticTask) or (job and job.has_length)):
        reasons["length"] = f"each example of {name} has its own length"
    if type(task).threshold is None:
        reasons["solved_at"] = f"{name} has no score that counts as solved"
    if not (isinstance(task, SyntheticTask) and task.stretches):
        reasons["test_lengths"] = f"{name} has no other lengths to be scored at"
    return reasons


def unused_hints(name: str, kind: str, hints_used: tuple[str, ...]) -> Reasons:
    unused = [key for key in Hints.__annotations__ if key not in ("kind", *hints_used)]
    return dict.fromkeys(unused, f"it does not apply to a {kind} file laid out like {name}")


def _own_task(settings: TaskSettings) -> Task:
    task = OWN_CODE[str(settings.code)].make(settings.length, **settings.argument_values())
    task.checksum = settings.checksum or _own_checksum(settings)
    return task


def _own_checksum(settings: TaskSettings) -> str:
    """A checksum of the task's code and of what it draws, since the code may read a file."""
    task = checked_task(OWN_CODE[str(settings.code)].make, settings.argument_values())
    return task_checksum(task, str(settings.code))


def _own_data(settings: TaskSettings) -> tuple[Data, tuple[str, ...]]:
    names = zip(SPLITS, (settings.data, settings.valid_data, settings.test_data))
    paths = tuple((split, local_path(name)) for split, name in names if name is not None)
    files = Files(paths, settings.hints, settings.unit, settings.split_seed)
    return _as_planned(files, settings.checksum) if settings.checksum else _as_it_is(files)


@lru_cache(maxsize=4)
def _as_planned(files: Files, checksum: str) -> tuple[Data, tuple[str, ...]]:
    names = " or ".join(path.name for _, path in files.paths)
    try:
        data, hints_used = _as_it_is(files)
    except InputError:  # it could be read when the run was planned
        raise changed_file(names) from None
    if data.checksum != checksum:
        raise changed_file(names)
    return data, hints_used


def _as_it_is(files: Files) -> tuple[Data, tuple[str, ...]]:
    return _read(files, tuple(file_version(path) for _, path in files.paths))


@lru_cache(maxsize=4)
def _read(files: Files, versions: object) -> tuple[Data, tuple[str, ...]]:
    paths = dict(files.paths)
    train = paths.pop("train")
    reading = read_file(train, files.hints)
    job = job_of_reading(reading)
    given: dict[Split, Any] = {"train": reading.content}
    given |= {split: job.read_held_out(reading, path, files.hints) for split, path in paths.items()}
    name = train.stem if format_of(train) in ("frame", "arrays") else train.name
    return job.split(Splitting(name, reading, given, files.unit, files.seed)), reading.hints_used


@lru_cache(maxsize=8)
def _built_in(name: str, unit: str | None) -> Data:
    if name == "pydoc":
        return Corpus.from_texts(name, {"train": manual_text()}, unit or "char")
    return errands() if name == "errands" else load_corpus(name, unit)
