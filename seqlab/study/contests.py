"""Expand a study into contests, checking every run's settings before any is run."""

from collections import Counter
from dataclasses import dataclass

from seqlab.defaults import complete, default_trials, overlay
from seqlab.settings import Settings
from seqlab.study.file import Architecture, Study, StudyTask
from seqlab.tasks import load_task

DISPLAY_NAMES: dict[str, str] = {}  # of architectures that are not written in capitals


@dataclass(frozen=True)
class Contest:
    """One architecture on one task."""

    label: str
    task: str  # its label
    rungs: list[list[Settings]]  # for each length, shortest first, the trials


def _contest(study: Study, architecture: Architecture, task: StudyTask) -> Contest:
    if "arch" not in architecture.settings:
        raise ValueError("each table in `architectures` needs an `arch`")
    given = overlay(study.settings, task.settings, architecture.settings)
    search = architecture.search or task.search or study.search or default_trials(given)
    lengths = task.lengths or (None if "length" in task.settings else study.lengths)
    rungs = [{"length": length} for length in sorted(set(lengths))] if lengths else [{}]
    trials = [
        [complete(overlay(given, trial, rung, {"seed": study.tuning_seed})) for trial in search] for rung in rungs
    ]
    first = trials[0][0]
    loaded = load_task(first)
    if loaded.threshold is None and len(trials) > 1:
        if task.lengths:
            raise ValueError(f"{loaded.name} has no lag to vary: give it one `length`, not `lengths`")
        return _contest(study.but(lengths=None), architecture, task)
    label = architecture.label or DISPLAY_NAMES.get(first.arch, first.arch.upper())
    return Contest(label, task.label or loaded.name, trials)


def make_contests(study: Study) -> list[Contest]:
    contests = []
    for task in study.tasks:
        rivals = [_contest(study, architecture, task) for architecture in study.architectures]
        counts = {contest.label: len(contest.rungs[0]) for contest in rivals}
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{label} has {count}" for label, count in counts.items())
            raise ValueError(f"every architecture must have as many trials; on {rivals[0].task}, {listed}")
        contests += rivals
    (label, task_label), times = Counter((contest.label, contest.task) for contest in contests).most_common(1)[0]
    if times > 1:
        raise ValueError(f"the study has {label} on {task_label} {times} times; give each entry a `label` of its own")
    return contests
