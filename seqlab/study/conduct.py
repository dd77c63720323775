"""Run a study from start to finish."""

import json
import time
from pathlib import Path

from seqlab.folder import OutputFolder
from seqlab.progress import Bar, tell
from seqlab.reports import REPORT_FILES
from seqlab.reports.results import TaskFacts
from seqlab.settings import Settings
from seqlab.study.contests import Contest
from seqlab.study.file import Study
from seqlab.study.mixtures import member_jobs, mix
from seqlab.study.probes import Scored, time_all, trace_all
from seqlab.study.protocol import Job, Jobs, compete, most_runs
from seqlab.study.scheduler import Scheduler, Strand
from seqlab.study.store import MANIFEST, Manifest, RunEntry, RunStore, read_stored
from seqlab.study.workers import cluster_workers, local_workers
from seqlab.tasks import load_task


def conduct(study: Study, contests: list[Contest], out: Path, workers: int | None, address: str | None) -> None:
    """`address` is a Dask scheduler's. The caller holds the folder's lock."""
    started, folder = time.perf_counter(), _claim(out, study)
    tasks = list({contest.task: _facts(contest) for contest in contests}.values())
    trials = [trial for contest in contests for trial in contest.rungs[-1]]
    for name, notes in {trial.data: load_task(trial).notes for trial in trials if trial.data}.items():
        tell(f"{name}:", *notes)
    place = cluster_workers(address, trials) if address else local_workers(workers, trials)
    strands = [Strand(f"{c.label} on {c.task}", compete(c, study), most_runs(c, study)) for c in contests]
    with place as pool, Bar(study.name, sum(strand.most_runs for strand in strands), "runs") as bar:
        scheduler = Scheduler(pool, RunStore(out), bar.advance)
        scheduler.run(strands)
        entries, scored = [], []
        for contest, strand in zip(contests, strands):
            # A stored run may have read the same files from another place.
            files = contest.rungs[0][0].model_dump(include=set(Settings.FILES))
            for key in dict.fromkeys(strand.keys):
                record = scheduler.records[key]
                final = record.settings.seed != study.tuning_seed
                entries.append(
                    RunEntry(key=key, label=contest.label, task=contest.task, role="final" if final else "trial")
                )
                if final:
                    scored.append(Scored(contest.label, contest.task, record.settings.but(**files), record.status))
        entries += _mix(study, tasks, scored, scheduler, bar)
        bar.advance(0, "timing each architecture alone")
        timings, gradients = time_all(scored, study, pool), trace_all(scored, study.seeds, pool)

    manifest = Manifest(
        name=study.name,
        title=study.title or study.name,
        study=json.loads(json.dumps(study.model_dump(), default=str)),
        machine=scheduler.store.read(entries[0].key).machine,
        seconds=time.perf_counter() - started,
        labels=list(dict.fromkeys(entry.label for entry in entries)),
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
    return folder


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
        published=contest.published,
    )


def _at_once(jobs: list[Job]) -> Jobs:
    yield jobs


def _mix(study: Study, tasks: list[TaskFacts], scored: list[Scored], scheduler: Scheduler, bar: Bar) -> list[RunEntry]:
    blends = [
        (mixture, task.name, member_jobs(mixture, {s.label: s.settings for s in scored if s.task == task.name}, seed))
        for task in tasks
        if task.kind == "text"
        for mixture in study.mixtures
        for seed in sorted(set(study.seeds))
    ]
    copies = list(dict.fromkeys(job for _, _, jobs in blends for job in jobs if job.settings.seed not in study.seeds))
    if copies:
        bar.extend(len(copies))
        scheduler.run([Strand("more copies to mix", _at_once(copies), len(copies))])
    return [
        RunEntry(key=mix(m, jobs, scheduler.store), label=m.name, task=task, role="final") for m, task, jobs in blends
    ]
