"""What `seqlab train` takes from the records: the size and the training that a study chose for a model on a task."""

from collections.abc import Iterable
from typing import Any

from seqlab.architectures import ARCHITECTURES
from seqlab.learners.training import Training
from seqlab.settings.resolve import resolve
from seqlab.study.published import StudyRecord

CHOSEN = ("hidden", "layers", "init", "activation", "positions", "bidirectional", "learning_rate", "batch", "schedule")


def recorded_choices(records: Iterable[StudyRecord]) -> dict[str, dict[str, dict[str, Any]]]:
    """By architecture and task. A choice carries over only where `train` has the same task and optimiser."""
    choices: dict[str, dict[str, dict[str, Any]]] = {}
    for record in records:
        last_scored = {(run.label, run.task): run for run in record.manifest.runs if run.role == "final"}
        for run in last_scored.values():  # the seeds share their settings
            used = record.runs[run.key].record.settings.model_dump()
            architecture = ARCHITECTURES.get(used["arch"])
            is_plain_column = architecture is not None and architecture.label == run.label
            if not is_plain_column or used.get("optimiser") != Training().optimiser:
                continue
            named = {key: used[key] for key in ("arch", "task")}
            usual = resolve([named]).task
            of_the_task = {key: used[key] for key in (*usual.descriptions(), *usual.argument_values()) if key in used}
            if resolve([named | of_the_task]).task == usual:
                duration = "epochs" if used.get("epochs") else "steps"
                chosen = {key: used[key] for key in (*CHOSEN, duration) if key in used}
                choices.setdefault(used["arch"], {})[used["task"]] = chosen
    return choices
