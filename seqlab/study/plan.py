"""Expand a study into its entries, one for each architecture on each row, checking every run before any starts."""

from collections import Counter

from seqlab.arch.checks import known
from seqlab.architectures import find_architecture
from seqlab.datasets import Task
from seqlab.errors import InputError
from seqlab.reports.text import listed
from seqlab.settings.resolve import overlay
from seqlab.study.entries import Column, Entry, TaskPlanner, reason_unused
from seqlab.study.file import ArchitectureTable, Scope, Study, TaskTable


def _check_used(scope: Scope, entries: list[Entry], lenient: bool) -> None:
    """With `lenient`, a setting that nothing owns is let pass, but not a name that is no setting."""
    keys = list(type(scope).model_fields if isinstance(scope, ArchitectureTable | TaskTable) else Study.model_fields)
    reasons = {key: reason_unused(key, entries, keys) for key in (*scope.settings, *scope.searched, *scope.sweep)}
    given = scope.layer()
    tasks = [entry.first.load_task() for entry in entries]
    if "lengths" in given and not any(task.threshold for task in tasks):
        reasons["lengths"] = f"{tasks[0].name} has no lag to vary; to vary its length, use sweep = {{ length = [...] }}"
    if not any(entry.first.architecture.is_network for entry in entries):
        reasons |= {key: "there is no network" for key in ("size_of", "trials") if key in given}
    for key, reason in reasons.items():
        if reason and not lenient:
            raise InputError(f"{key} would do nothing: {reason}")


def _check_labels(entries: list[Entry]) -> None:
    (label, row), times = Counter((entry.label, entry.row) for entry in entries).most_common(1)[0]
    if times > 1:
        raise InputError(f"the study has {label} on {row} {times} times; give each entry a `label` of its own")


def _check_searches(planner: TaskPlanner) -> None:
    counts = {}
    for column in planner.columns:
        search = overlay(*(scope.layer() for scope in planner.scopes(column))).get("search")
        if search and column.architecture.is_network:
            counts[column.label] = len(search)
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{label} has {count}" for label, count in counts.items())
        raise InputError(f"every search must have as many trials; on {planner.task.name}, {listed}")


def _check_study_keys(study: Study, entries: list[Entry], lenient: bool) -> None:
    tasks: dict[str, Task] = {entry.row: entry.first.load_task() for entry in entries}
    labels = dict.fromkeys(entry.label for entry in entries if tasks[entry.row].is_stream)
    if study.mixtures and not labels:
        raise InputError("only language models can be mixed, and the study has no text to model")
    for mixture in study.mixtures:
        for label in mixture.of:
            known(label, labels, "label")
        if [*labels, *(other.name for other in study.mixtures)].count(mixture.name) > 1:
            raise InputError(f"the study has {mixture.name} twice; give each entry a `label` of its own")
    columns = list(dict.fromkeys(entry.label for entry in entries))
    if study.reference not in (None, *columns) and (not lenient or "reference" in study.replaced):
        raise InputError(f"reference must be the label of a column ({listed(columns, 'or')}), not {study.reference!r}")
    laddered = any(scope.lengths for scope in (study, *study.tasks, study.overrides))
    if study.ladder and not laddered and (not lenient or "ladder" in study.replaced):
        raise InputError("ladder would do nothing: no task has `lengths`")
    if study.speed_batch and not study.speed_lengths and "speed_lengths" not in study.replaced:
        raise InputError("speed_batch would do nothing: there are no `speed_lengths`")
    for entry in entries:
        if (entry.published or entry.pass_mark is not None) and tasks[entry.row].threshold:
            raise InputError(
                f"published would do nothing: {entry.task} is reported by its horizon; for one score, set solved_at = 0"
            )


def plan(study: Study) -> list[Entry]:
    if "arch" in (*study.settings, *study.overrides.settings, *(key for task in study.tasks for key in task.settings)):
        raise InputError("a study lists its architectures in `architectures`, not in `arch`")
    columns = []
    for table in study.architectures:
        if "arch" not in table.settings:
            raise InputError("each table in `architectures` needs an `arch`")
        columns.append(Column(table, find_architecture(table.settings["arch"])))

    # Once `--set` has taken architectures or tasks away, some of the file's settings may be left with no owner.
    lenient = bool({"architectures", "tasks"} & set(study.replaced))
    entries = []
    for task in study.tasks:
        planner = TaskPlanner(study, task, columns)
        _check_searches(planner)
        found = planner.entries()
        _check_used(task, found, lenient and "tasks" not in study.replaced)
        entries += found
    _check_labels(entries)
    for column in columns:
        found = [entry for entry in entries if entry.label == column.label]
        _check_used(column.table, found, lenient and "architectures" not in study.replaced)
    _check_used(study, entries, lenient)
    _check_used(study.overrides, entries, lenient=False)
    _check_study_keys(study, entries, lenient)
    return entries
