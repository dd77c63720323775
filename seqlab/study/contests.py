"""Expand a study into contests, checking every run's settings before any is run."""

from collections import Counter
from dataclasses import dataclass

from seqlab.arch import get_backend
from seqlab.arch.checks import known
from seqlab.defaults import complete, default_trials, overlay
from seqlab.models import is_counted, outline_model
from seqlab.plugins import resolve
from seqlab.reports.results import Published
from seqlab.settings import Settings, one_line_errors
from seqlab.study.file import Architecture, Study, StudyTask
from seqlab.tasks import load_task

DISPLAY_NAMES = {
    "majority": "Majority",
    "peephole": "Peephole",
    "indrnn": "IndRNN",
    "mingru": "minGRU",
    "slstm": "sLSTM",
    "transformer": "Transformer",
    "dts-rnn": "DT(S)-RNN",
    "dots-rnn": "DOT(S)-RNN",
    "seq2seq": "Seq2seq",
    "attention": "Attention",
    "pointer": "Pointer",
}  # of architectures that are not written in capitals


@dataclass(frozen=True)
class Contest:
    """One architecture on one task."""

    label: str
    task: str  # its label
    rungs: list[list[Settings]]  # for each length, shortest first, the trials
    published: tuple[Published, ...] = ()


def _contest(study: Study, architecture: Architecture, task: StudyTask) -> Contest:
    if "arch" not in architecture.settings:
        raise ValueError("each table in `architectures` needs an `arch`")
    given = overlay(study.settings, task.settings, architecture.settings)
    with one_line_errors():
        counted = is_counted(Settings.model_validate(given))
    search = architecture.search or task.search or study.search or default_trials(given)[: study.trials]
    if counted:
        search = architecture.search or [{}]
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
    label = architecture.label or (first.cell.name if first.cell else DISPLAY_NAMES.get(first.arch, first.arch.upper()))
    return Contest(label, task.label or loaded.name, trials, task.published)


def _with_budget(study: Study, task: StudyTask) -> StudyTask:
    if not (reference := task.size_of or study.size_of) or "params" in task.settings:
        return task
    yardstick = complete(overlay(study.settings, task.settings, {"arch": reference}))
    budget = outline_model(yardstick, load_task(yardstick), get_backend("numpy")).size
    return task.but(settings=overlay(task.settings, {"params": budget}))


def _check_mixtures(study: Study, contests: list[Contest]) -> None:
    labels = [contest.label for contest in contests if load_task(contest.rungs[0][0]).kind == "text"]
    if study.mixtures and not labels:
        raise ValueError("only language models can be mixed, and the study has no text to model")
    for mixture in study.mixtures:
        for label in mixture.of:
            known(label, dict.fromkeys(labels), "label")
        if [*labels, *(other.name for other in study.mixtures)].count(mixture.name) > 1:
            raise ValueError(f"the study has {mixture.name} twice; give each entry a `label` of its own")


def make_contests(study: Study) -> list[Contest]:
    contests, architectures = [], [entry.but(settings=resolve(entry.settings)) for entry in study.architectures]
    for entry in study.tasks:
        task = _with_budget(study, entry.but(settings=resolve(entry.settings)))
        rivals = [_contest(study, architecture, task) for architecture in architectures]
        counts = {contest.label: len(contest.rungs[0]) for contest in rivals if not is_counted(contest.rungs[0][0])}
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{label} has {count}" for label, count in counts.items())
            raise ValueError(f"every architecture must have as many trials; on {rivals[0].task}, {listed}")
        contests += rivals
    (label, task_label), times = Counter((contest.label, contest.task) for contest in contests).most_common(1)[0]
    if times > 1:
        raise ValueError(f"the study has {label} on {task_label} {times} times; give each entry a `label` of its own")
    _check_mixtures(study, contests)
    return contests
