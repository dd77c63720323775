"""Run a study from start to finish."""

import time
from collections import defaultdict
from concurrent.futures import Executor
from pathlib import Path

from seqlab.arch import get_backend
from seqlab.folder import OutputFolder
from seqlab.machine import describe_machine
from seqlab.models import bytes_needed
from seqlab.pool import local_pool, worker_count
from seqlab.progress import Bar
from seqlab.reports import REPORT_FILES
from seqlab.reports.results import Gradient, TaskFacts, Timing
from seqlab.settings import Settings
from seqlab.study.contests import Contest, make_contests
from seqlab.study.file import Study
from seqlab.study.probes import gradient_decay, time_steps
from seqlab.study.protocol import most_runs
from seqlab.study.scheduler import Scheduler
from seqlab.study.store import MANIFEST, Manifest, RunEntry, RunStore, read_stored
from seqlab.tasks import load_task

Choices = dict[tuple[str, int], dict[str, Settings]]  # (task, length) → architecture → the settings that were scored


def conduct(study: Study, out: Path, workers: int | None = None) -> None:
    started = time.perf_counter()
    contests = make_contests(study)
    folder = _claim(out, study)
    trials = [trial for contest in contests for trial in contest.rungs[-1]]
    for backend in {trial.backend for trial in trials}:
        get_backend(backend)  # compiled once here rather than in every worker
    workers = workers or worker_count(max(bytes_needed(trial, load_task(trial)) for trial in trials))

    total = sum(most_runs(contest, study) for contest in contests)
    with local_pool(workers) as pool, Bar(study.name, total, "runs") as bar:
        scheduler = Scheduler(study, pool, RunStore(out), bar.advance)
        entries, reached = [], {}
        choices: Choices = defaultdict(dict)
        for contest, keys in zip(contests, scheduler.run(contests)):
            for key in dict.fromkeys(keys):
                record = scheduler.records[key]
                settings = _located(record.settings, contest)
                final = settings.seed != study.tuning_seed
                entries.append(
                    RunEntry(key=key, label=contest.label, task=contest.task, role="final" if final else "trial")
                )
                if final:
                    choices[contest.task, settings.length][contest.label] = settings
                if final and (record.status == "solved" or (contest.task, contest.label) not in reached):
                    reached[contest.task, contest.label] = settings  # at the longest lag that it solved
        bar.advance(0, "timing each architecture alone")
        tasks = list({contest.task: _facts(contest) for contest in contests}.values())
        timings, gradients = _time(study, tasks, choices, pool), _trace(study, tasks, reached, pool)

    labels = list(dict.fromkeys(contest.label for contest in contests))
    manifest = Manifest(
        name=study.name,
        title=study.title or study.name,
        study=study.model_dump(),
        machine=describe_machine(),
        seconds=time.perf_counter() - started,
        labels=labels,
        tasks=tasks,
        runs=entries,
        timings=timings,
        gradients=gradients,
    )
    folder.write({MANIFEST: manifest.model_dump_json().encode()})


def _claim(out: Path, study: Study) -> OutputFolder:
    folder = OutputFolder(out)
    folder.check_free([MANIFEST, *REPORT_FILES])
    if (out / MANIFEST).exists() and (other := read_stored(out / MANIFEST, Manifest).name) != study.name:
        raise FileExistsError(f"{out} holds the results of {other!r}; choose another --out for {study.name!r}")
    out.mkdir(parents=True, exist_ok=True)
    return folder


def _located(settings: Settings, contest: Contest) -> Settings:
    """A stored run may have read the same files from another place."""
    return settings.but(**contest.rungs[0][0].model_dump(include=set(Settings.FILES)))


def _facts(contest: Contest) -> TaskFacts:
    task = load_task(contest.rungs[0][0])
    return TaskFacts(
        name=contest.task,
        kind=task.kind,
        summary=task.summary,
        metric=task.metric.name,
        metric_label=task.metric.label,
        higher_is_better=task.metric.higher_is_better,
        baseline=task.baseline,
        baseline_name=task.baseline_name,
        threshold=task.threshold,
        checksum=task.checksum,
        notes=task.notes,
    )


def _first_choices(choices: Choices, task: str) -> dict[str, Settings]:
    return choices[task, min(length for name, length in choices if name == task)]


def _time(study: Study, tasks: list[TaskFacts], choices: Choices, pool: Executor) -> list[Timing]:
    heats = [(entrants, task, "scored") for (task, _), entrants in choices.items()]
    # The speed rows use real data where the study has any.
    task = next((task for task in tasks if task.threshold is None), tasks[0])
    entrants = _first_choices(choices, task.name)
    hidden = min(settings.hidden or 1 for settings in entrants.values())
    if any(settings.hidden != hidden for settings in entrants.values()):
        heats.append(({label: s.but(hidden=hidden) for label, s in entrants.items()}, task.name, "equal-hidden"))
    for length in study.speed_lengths:
        heats.append(({label: s.but(length=length) for label, s in entrants.items()}, task.name, "scaling"))
    return [timing for heat in heats for timing in pool.submit(time_steps, *heat).result()]


def _trace(
    study: Study, tasks: list[TaskFacts], reached: dict[tuple[str, str], Settings], pool: Executor
) -> list[Gradient]:
    task = tasks[0].name
    longest = {label: settings for (name, label), settings in reached.items() if name == task}
    futures = [
        pool.submit(gradient_decay, label, task, settings, study.seeds[:3]) for label, settings in longest.items()
    ]
    return [trace for future in futures for trace in future.result()]
