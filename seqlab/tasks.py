"""From a run's settings to its task."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from seqlab.arch.checks import known
from seqlab.datasets import SYNTHETIC, Classification, Corpus, Forecasting, LanguageModelling, Tagging, Task
from seqlab.datasets.corpora import CORPORA, load_corpus
from seqlab.datasets.errands import errands
from seqlab.datasets.forecasting import Series
from seqlab.datasets.labelled import Labelled
from seqlab.datasets.manual import manual_text
from seqlab.datasets.pairs import Pairs
from seqlab.datasets.readers import Hints, load_files
from seqlab.datasets.task import SPLITS, Split
from seqlab.plugins import OWN_TASKS
from seqlab.settings import Settings, one_line_errors

BUILT_IN = {name: task.summary for name, task in SYNTHETIC.items()}
BUILT_IN["pydoc"] = "predict the next character of the Python manual in the standard library"
BUILT_IN["errands"] = "say who has what, when every name is new"
TASKS = BUILT_IN | {name: entry["summary"] for name, entry in CORPORA.items()}

COPIES: dict[str, Path] = {}  # on a cluster's worker: where its copy of each of the user's files is

Data = Corpus | Labelled | Series


def load_task(settings: Settings) -> Task:
    if (settings.task is None) == (settings.data is None):
        raise ValueError("give either a task (see `seqlab list`) or a data file")
    if settings.task is None:
        files = zip(SPLITS, (settings.data, settings.valid_data, settings.test_data))
        paths = {split: local_path(name) for split, name in files if name is not None}
        versions = tuple((split, path, file_version(path)) for split, path in paths.items())
        data = _read(versions, hints(settings), settings.unit, settings.split_seed)
    elif settings.valid_data or settings.test_data:
        raise ValueError(f"{settings.task} has held-out data of its own; valid_data and test_data go with a data file")
    elif settings.task_code or known(settings.task, TASKS, "task") in SYNTHETIC:
        make = OWN_TASKS[settings.task_code].make if settings.task_code else SYNTHETIC[settings.task]
        task = make(**settings.model_dump(include=_options(make), exclude_none=True))
        task.checksum = settings.task_code
        return task
    else:
        data = _built_in(settings.task, settings.unit)

    if isinstance(data, Labelled):
        return _labelled(data, settings.bag)
    if isinstance(data, Series):
        return Forecasting(data, settings.length, settings.horizon)
    return LanguageModelling(data, settings.length)


def local_path(name: str) -> Path:
    return COPIES.get(name, Path(name))


@lru_cache
def _options(make: Any) -> set[str]:
    return set(inspect.signature(make).parameters)


def hints(settings: Settings) -> Hints:
    return Hints(**settings.model_dump(include=set(Hints.__annotations__)))


def reading_settings(given: Mapping[str, Any]) -> tuple[Hints, str | None]:
    """From what a user said about a file, checked: the hints and the unit."""
    with one_line_errors():
        settings = Settings.model_validate({"arch": "", **given})
    return hints(settings), settings.unit


def file_version(path: Path) -> object:
    """For caches: an edited file is read again."""
    return path.is_file() and (path.resolve(), path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=8)
def _built_in(name: str, unit: str | None) -> Data:
    if name == "pydoc":
        return Corpus.from_texts(name, {"train": manual_text()}, unit or "char")
    return errands() if name == "errands" else load_corpus(name, unit)


@lru_cache(maxsize=4)
def _read(files: tuple[tuple[Split, Path, object], ...], hints: Hints, unit: str | None, seed: int) -> Data:
    return load_files({split: path for split, path, _ in files}, hints, unit, seed)


@lru_cache(maxsize=16)
def _labelled(data: Labelled, bag: str | None) -> Task:
    text, label = data.parts["train"][0]
    return (
        Classification(data, bag) if isinstance(label, str) else Pairs(data) if isinstance(text, str) else Tagging(data)
    )
