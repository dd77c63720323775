"""New data for a saved model, from a file and the settings that say how to read it."""

from pathlib import Path
from typing import Any

from seqlab.datasets.readers import Hints
from seqlab.datasets.task import TaskInterface
from seqlab.jobs import job_of
from seqlab.options import Values, refuse_unused
from seqlab.settings.task import reading_settings
from seqlab.settings.task_loading import unused_hints

READING = tuple(key for key in Hints.__annotations__ if key not in ("kind", "label_column", "group_column"))


def read_inputs(task: TaskInterface, path: Path, given: Values) -> Any:
    inputs, hints_used = job_of(task).inputs_in_file(task, path, reading_settings(given, READING).hints)
    refuse_unused(given, unused_hints(path.name, task.reads, hints_used))
    return inputs
