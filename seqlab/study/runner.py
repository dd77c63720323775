"""Run a study from start to finish."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from seqlab.datasets.metrics import Metric
from seqlab.reports.results import KeptModel, MetricFacts, TaskFacts
from seqlab.study.claims import source_in
from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.job import Job, Jobs
from seqlab.study.keeping import keep
from seqlab.study.mixtures import member_jobs, mix
from seqlab.study.probes import Scored, time_all, trace_all
from seqlab.study.protocol import most_scored_runs, run_entry
from seqlab.study.scheduler import Chain, Scheduler
from seqlab.study.store import Manifest, RunEntry, RunStore
from seqlab.study.workers import Workers, result_of
from seqlab.system.progress import Bar


class Runner:
    """The caller holds the folder's lock. `on_scores` is called whenever there are more scores to show."""

    def __init__(self, study: Study, entries: list[Entry], out: Path, on_scores: Callable[["Runner"], None]) -> None:
        self.study, self.entries, self.out, self.on_scores = study, entries, out, on_scores
        self.started, self.store = time.perf_counter(), RunStore(out)
        self.tasks = list({entry.row: _facts(entry) for entry in entries}.values())
        rows = [task.name for task in self.tasks]
        self.chains = {
            Chain(f"{entry.label} on {entry.row}", run_entry(entry, study), rows.index(entry.row)): entry
            for entry in entries
        }
        self.bar = Bar(study.name, sum(most_scored_runs(entry, study) for entry in entries), "scored runs")
        self.kept_model: bytes | None = None
        self._counted = dict.fromkeys(self.chains, 0)

    def run(self, pool: Workers) -> Manifest:
        with self.bar:
            scheduler = self.scheduler = Scheduler(pool, self.store, self._on_progress)
            scheduler.run(list(self.chains))
            scored = [
                Scored(entry, job.settings, scheduler.records[key].status)
                for chain, entry in self.chains.items()
                for key, job in chain.done.items()
                if job.test
            ]
            mixtures = self._mix(scored, scheduler)
            kept = self._keep(scored, pool)
            self.bar.advance(0, "timing each architecture alone")
            timings, gradients = time_all(scored, self.study, pool), trace_all(scored, self.study.seeds, pool)
        return self.manifest(mixtures).model_copy(update={"timings": timings, "gradients": gradients, "kept": kept})

    def manifest(self, mixtures: list[RunEntry] | None = None) -> Manifest:
        """Of the entries that have finished."""
        runs = [
            RunEntry(
                key=key,
                label=entry.label,
                task=entry.row,
                role="final" if job.test else "trial",
                trials=entry.lags[0].trials,
            )
            for chain, entry in self.chains.items()
            if chain.finished
            for key, job in chain.done.items()
        ]
        runs += mixtures or []
        study = self.study.model_dump() | {"overrides": self.study.overrides.model_dump()}
        return Manifest(
            name=self.study.name,
            title=self.study.title or self.study.name,
            source=source_in(self.out, self.study),
            study=json.loads(json.dumps(study, default=str)),
            machine=self.store.read(runs[0].key).machine,
            seconds=time.perf_counter() - self.started,
            labels=list(dict.fromkeys([*(entry.label for entry in self.entries), *(run.label for run in runs)])),
            math_labels=[t.label for t in (*self.study.architectures, *self.study.tasks) if t.label and t.math],
            tasks=self.tasks,
            runs=runs,
        )

    @property
    def keeps_a_model(self) -> bool:
        """A study of one row on a user's data does."""
        return len(self.tasks) == 1 and self.entries[0].first.task.data is not None

    def _keep(self, scored: list[Scored], pool: Workers) -> KeptModel | None:
        if not self.keeps_a_model:
            return None
        from seqlab.reports.decision import best_on_validation  # with pandas, which the first runs need not wait for
        from seqlab.study.loading import merged

        (task,) = self.tasks
        finals = merged([(self.out, self.manifest())]).finals(task)
        if (label := best_on_validation(finals, task)) is None:
            return None
        scores = finals[label].set_index("seed")["valid_score"].astype(float)
        seed = scores.idxmax() if task.higher_is_better else scores.idxmin()
        settings = next(run.settings for run in scored if (run.entry.label, run.settings.seed) == (label, seed))
        self.bar.advance(0, f"keeping {label}")
        kept, self.kept_model = result_of(pool.submit(keep, settings, label, task.name))
        return kept

    def unfinished(self) -> list[tuple[str, str]]:
        """The label and the row of each entry that is still running."""
        return [(entry.label, entry.row) for chain, entry in self.chains.items() if not chain.finished]

    def _on_progress(self, chain: Chain) -> None:
        if chain not in self.chains:
            return
        done = sum(job.test for job in chain.done.values())
        done = most_scored_runs(self.chains[chain], self.study) if chain.finished else done
        self.bar.advance(done - self._counted[chain], chain.name)
        self._counted[chain] = done
        if chain.finished and self.scheduler.running:  # with nothing to wait for, the whole report is about to follow
            self.on_scores(self)

    def _mix(self, scored: list[Scored], scheduler: Scheduler) -> list[RunEntry]:
        blends = []
        for task in self.tasks:
            chosen = {run.entry.label: run.settings for run in scored if run.entry.row == task.name}
            for mixture in self.study.mixtures:
                if task.kind == "text" and set(mixture.of) <= chosen.keys():
                    blends += [
                        (mixture, task.name, member_jobs(mixture, chosen, s)) for s in sorted(set(self.study.seeds))
                    ]
        if copies := [job for _, _, jobs in blends for job in jobs if job.settings.seed not in self.study.seeds]:
            self.bar.advance(0, "more copies to mix")
            scheduler.run([Chain("more copies to mix", _at_once(copies))])
        return [
            RunEntry(key=mix(mixture, jobs, self.store), label=mixture.name, task=row, role="final")
            for mixture, row, jobs in blends
        ]


def _metric_facts(metric: Metric) -> MetricFacts:
    return MetricFacts(**{key: value for key, value in asdict(metric).items() if key != "score"})


def _facts(entry: Entry) -> TaskFacts:
    task = entry.first.load_task()
    return TaskFacts(
        task=entry.task,
        kind=task.kind,
        summary=task.summary,
        metric=_metric_facts(task.metric),
        baseline=task.baseline,
        baseline_name=task.baseline_name,
        threshold=task.threshold,
        checksum=task.checksum,
        notes=task.notes,
        other_metrics=tuple(map(_metric_facts, task.other_metrics)),
        published=entry.published,
        pass_mark=entry.pass_mark,
        variant=entry.variant,
        point=entry.point,
        resolution=task.resolution,
    )


def _at_once(jobs: list[Job]) -> Jobs[None]:
    yield jobs
