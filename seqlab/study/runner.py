"""Run a study from start to finish."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Literal, NamedTuple

from seqlab.datasets.metrics import Metric
from seqlab.reports.results import KeptModel, MetricFacts, Results, TaskFacts
from seqlab.study.claims import source_in
from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.job import Finished, Job, Jobs, machine_of
from seqlab.study.keeping import keep
from seqlab.study.mixtures import member_jobs, mix
from seqlab.study.probes import Scored, time_all, trace_all
from seqlab.study.protocol import most_scored_runs, run_entry
from seqlab.study.published import recorded_entries
from seqlab.study.scheduler import Chain, Scheduler
from seqlab.study.store import Manifest, RunEntry, RunStore
from seqlab.study.workers import Workers, result_of
from seqlab.system.progress import Bar


class Part(NamedTuple):
    """One round of seeds of one entry."""

    entry: Entry
    round: int


class Runner:
    """The caller holds the folder's lock. `on_scores` is called whenever there are more scores to show."""

    def __init__(
        self,
        study: Study,
        entries: list[Entry],
        out: Path,
        on_scores: Callable[["Runner"], None],
        published: bool = False,
    ) -> None:
        self.study = study
        self.entries = entries
        self.out = out
        self.on_scores = on_scores
        self.started = time.perf_counter()
        self.store = RunStore(out)
        self.tasks = list({entry.row: _facts(entry, study.pilot) for entry in entries}.values())
        self.recorded, self.notes = recorded_entries(study, entries) if published else ({}, [])
        self.chains: dict[Chain, Part] = {}
        self.bar = Bar(study.name, 0, "scored runs")
        self.kept_model: bytes | None = None
        self._counted: dict[Chain, int] = defaultdict(int)

    def run(self, pool: Workers) -> Manifest:
        with self.bar:
            scheduler = self.score(pool)
            scored = [
                Scored(part.entry, job.settings, scheduler.records[key].status)
                for chain, part in self.chains.items()
                for key, job in chain.done.items()
                if job.scored
            ]
            mixtures = [] if self.study.pilot else self._mix(scored, scheduler)
            kept = self._keep(scored, pool)
            self.bar.advance(0, "timing each architecture alone")
            timings = time_all(scored, self.study, pool)
            gradients = trace_all(scored, self.study.first_seeds, pool)
        return self.manifest(mixtures).model_copy(update={"timings": timings, "gradients": gradients, "kept": kept})

    def score(self, pool: Workers) -> Scheduler:
        """Run every entry, and then more rounds of those whose questions are open."""
        self.scheduler = Scheduler(pool, self.store, self._on_progress)
        rows = [task.name for task in self.tasks]
        wanted = self.entries
        self._take_recorded()
        for round in range(1, self.study.most_rounds + 1):
            wanted = self._open_entries(round) if round > 1 else wanted
            if not (wanted := [entry for entry in wanted if (entry.label, entry.row) not in self.recorded]):
                break
            done = {(part.entry.label, part.entry.row): part.round for part in self.chains.values()}
            chains = {
                Chain(
                    f"{entry.label} on {entry.row}", run_entry(entry, self.study, next_round), rows.index(entry.row)
                ): Part(entry, next_round)
                for entry in wanted
                for next_round in range(done.get((entry.label, entry.row), 0) + 1, round + 1)
            }
            self.chains |= chains
            self.bar.lengthen(
                sum(most_scored_runs(entry, self.study, its_round) for entry, its_round in chains.values())
            )
            self.scheduler.run(list(chains))
        return self.scheduler

    def _take_recorded(self) -> None:
        """Their keys are marked, so that a later study without `published` trains them itself."""
        for entry in self.entries:
            for round, replayed in itertools.groupby(
                self.recorded.get((entry.label, entry.row), ()), lambda r: r.round
            ):
                chain = Chain(entry.label, _at_once([]), finished=True)
                for _, job, run in replayed:
                    key = f"recorded-{run.key}"
                    chain.done[key] = job
                    self.scheduler.records[key] = run.record
                    if not self.store.path(key).exists():
                        self.store.save(key, Finished(run.record, {}, run.machine))
                self.chains[chain] = Part(entry, round)

    def results(self) -> Results:
        from seqlab.study.loading import merged  # with pandas, which the first runs need not wait for

        return merged([(self.out, self.manifest())])

    def _open_entries(self, round: int) -> list[Entry]:
        from seqlab.study.open_questions import open_places

        places = open_places(self.results().on_validation(), round, self.study.extra)
        return [e for e in self.entries if (e.label, e.row) in places and e.first.architecture.is_network]

    def manifest(self, mixtures: list[RunEntry] | None = None) -> Manifest:
        """Only the entries that have finished count."""
        distinct: dict[tuple[str, str, str], RunEntry] = {}  # a later round may share the first one's tuning
        for chain, (entry, round) in self.chains.items():
            for key, job in chain.done.items() if chain.finished else ():
                role: Literal["final", "trial"] = "final" if job.scored else "trial"
                run = RunEntry(
                    key=key, label=entry.label, task=entry.row, role=role, trials=entry.lags[0].trials, round=round
                )
                distinct.setdefault((entry.label, entry.row, key), run)
        places = {(entry.label, entry.row): place for place, entry in enumerate(self.entries)}
        runs = sorted(distinct.values(), key=lambda run: places[run.label, run.task]) + (mixtures or [])
        study = self.study.model_dump() | {
            "notes": [*self.study.notes, *self.notes],
            "overrides": self.study.overrides.model_dump(),
        }
        trained_here = [run for run in runs if (run.label, run.task) not in self.recorded]
        return Manifest(
            name=self.study.name,
            title=self.study.title or self.study.name,
            source=source_in(self.out, self.study),
            study=json.loads(json.dumps(study, default=str)),
            machine=self.store.read(trained_here[0].key).machine if trained_here else machine_of(self.entries[0].first),
            seconds=time.perf_counter() - self.started,
            rounds=self.study.most_rounds,
            labels=list(dict.fromkeys([*(entry.label for entry in self.entries), *(run.label for run in runs)])),
            math_labels=[t.label for t in (*self.study.architectures, *self.study.tasks) if t.label and t.math],
            tasks=self.tasks,
            runs=runs,
        )

    @property
    def keeps_a_model(self) -> bool:
        """A study of one row on a user's data does, unless it is a pilot."""
        return len(self.tasks) == 1 and self.entries[0].first.task.data is not None and not self.study.pilot

    def _keep(self, scored: list[Scored], pool: Workers) -> KeptModel | None:
        if not self.keeps_a_model:
            return None
        from seqlab.reports.decision import best_on_validation

        (task,) = self.tasks
        finals = self.results().finals(task)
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
        return [(entry.label, entry.row) for chain, (entry, _) in self.chains.items() if not chain.finished]

    def _on_progress(self, chain: Chain) -> None:
        if chain not in self.chains:
            return
        done = sum(job.scored for job in chain.done.values())
        entry, round = self.chains[chain]
        done = most_scored_runs(entry, self.study, round) if chain.finished else done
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
                    blends += [(mixture, task.name, member_jobs(mixture, chosen, s)) for s in self.study.first_seeds]
        if copies := [job for _, _, jobs in blends for job in jobs if job.settings.seed not in self.study.first_seeds]:
            self.bar.advance(0, "more copies to mix")
            scheduler.run([Chain("more copies to mix", _at_once(copies))])
        return [
            RunEntry(key=mix(mixture, jobs, self.store), label=mixture.name, task=row, role="final")
            for mixture, row, jobs in blends
        ]


def _metric_facts(metric: Metric) -> MetricFacts:
    return MetricFacts(**{key: value for key, value in asdict(metric).items() if key != "score"})


def _facts(entry: Entry, pilot: bool) -> TaskFacts:
    task = entry.first.load_task()
    return TaskFacts(
        task=entry.task,
        kind=task.kind,
        summary=task.summary,
        metric=_metric_facts(task.metric),
        baseline=task.baseline_on_validation if pilot else task.baseline,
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
