"""From a run's settings to its task."""

import inspect
from functools import lru_cache
from pathlib import Path

from seqlab.arch.checks import known
from seqlab.datasets import SYNTHETIC, Corpus, LanguageModelling, Task
from seqlab.datasets.files import read_text
from seqlab.datasets.manual import manual_text
from seqlab.settings import Settings

TEXTS = {"pydoc": "predict the next character or word of the Python manual in the standard library"}
TASKS = {**{name: task.summary for name, task in SYNTHETIC.items()}, **TEXTS}


def load_task(settings: Settings) -> Task:
    if (settings.task is None) == (settings.data is None):
        raise ValueError(f"give either a task ({', '.join(TASKS)}) or a data file")
    if settings.data is not None:
        path = Path(settings.data)
        status = path.stat() if path.is_file() else None
        return LanguageModelling(
            _read(path, settings.unit, status and (status.st_mtime_ns, status.st_size)), settings.length
        )
    name = known(str(settings.task), TASKS, "task")
    if name in TEXTS:
        return LanguageModelling(_manual(settings.unit), settings.length)
    options = settings.model_dump(include=set(inspect.signature(SYNTHETIC[name]).parameters), exclude_none=True)
    return SYNTHETIC[name](**options)


@lru_cache(maxsize=2)
def _manual(unit: str) -> Corpus:
    return Corpus.from_text("pydoc", manual_text(), unit)


@lru_cache(maxsize=2)
def _read(path: Path, unit: str, version: object) -> Corpus:
    """`version` is only for the cache: an edited file is read again."""
    return Corpus.from_text(path.name, read_text(path), unit)
