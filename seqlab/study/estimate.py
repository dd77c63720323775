"""How much work a study is, from a few timed steps of each entry."""

import math
from dataclasses import dataclass
from pathlib import Path

from seqlab.reports.text import counted
from seqlab.run.checks import Checks
from seqlab.settings.resolved import Settings
from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.plan import plan
from seqlab.study.probes import time_steps
from seqlab.study.protocol import most_lags, most_scored_runs, run_entry
from seqlab.study.published import recorded_entries
from seqlab.study.store import RunStore, job_key
from seqlab.study.workers import local_count, local_workers, result_of

FORWARD_SHARE = 0.4  # of a training step's time


@dataclass(frozen=True)
class Estimate:
    scored_runs: int  # at most
    stored: int  # scored runs and tuning trials
    seconds: float  # if nothing stops early
    workers: int
    stops_early: bool
    later_runs: int  # scored in later rounds, if every question stays open

    def __str__(self) -> str:
        time = f"{self.seconds / 3600:.1f} hours" if self.seconds > 7200 else f"{self.seconds / 60:.1f} minutes"
        text = (
            f"At most {counted(self.scored_runs, 'scored run')}, and their tuning; {self.stored:,} runs are stored "
            f"already. At most about {time} on {counted(self.workers, 'worker')}."
        )
        if self.stops_early:
            text += " Runs that solve their task and ladders that fail stop early, often saving most of that."
        if self.later_runs:
            text += f" Open questions may then get up to {self.later_runs:,} more scored runs; give `seeds` for none."
        return text


def _seconds(settings: Settings, tokens_per_second: float, tokens_per_step: float, first: Settings) -> float:
    task = settings.load_task()
    timed_task = first.load_task()
    steps = settings.training.steps
    stretch = task.batch_shapes(1)[0][0] / timed_task.batch_shapes(1)[0][0]
    held_out = sum(batch.tokens for batch in timed_task.read("valid"))
    checks = math.ceil(steps / Checks(settings, task).whole_every) + 1
    return stretch * (steps * tokens_per_step + checks * held_out * FORWARD_SHARE) / tokens_per_second


def _stored(entry: Entry, study: Study, store: RunStore) -> tuple[int, float]:
    """Follow the entry as far as stored runs go: how many those are, and how many full runs' work is left at most."""
    work = most_scored_runs(entry, study) + most_lags(entry, study) * entry.lags[0].trials
    chain = run_entry(entry, study)
    count = 0
    steps = 0
    try:
        jobs = next(chain)
        while True:
            records = [record for job in jobs if (record := store.load(job_key(job)))]
            count, steps = count + len(records), steps + sum(record.steps for record in records)
            if len(records) < len(jobs):
                return count, max(1, work - steps / entry.first.training.steps)
            jobs = chain.send(records)
    except StopIteration:
        return count, 0


def estimate(study: Study, out: Path, workers: int | None, published: bool = False) -> Estimate:
    entries = plan(study)
    store = RunStore(out)
    if published:
        recorded, _ = recorded_entries(study, entries)
        if not (entries := [entry for entry in entries if (entry.label, entry.row) not in recorded]):
            return Estimate(scored_runs=0, stored=0, seconds=0, workers=1, stops_early=False, later_runs=0)
    count = local_count(workers, [entry.lags[-1].settings[0] for entry in entries])
    stored, seconds = 0, 0.0
    with local_workers(count, [entry.first for entry in entries]) as pool:
        timed = [
            pool.submit(time_steps, {"": e.first} if e.first.architecture.is_network else {}, "", "") for e in entries
        ]
        for entry, future in zip(entries, timed):
            runs, work_left = _stored(entry, study, store)
            stored += runs
            for timing in result_of(future):
                rate = max(timing.tokens_per_second)
                lags = entry.lags[-most_lags(entry, study) :]
                each = [_seconds(lag.settings[0], rate, timing.tokens_per_step, entry.first) for lag in lags]
                seconds += work_left * sum(each) / len(each)
    scored_runs = sum(most_scored_runs(entry, study) for entry in entries)
    stops_early = any(entry.first.load_task().threshold for entry in entries)
    later = sum(most_scored_runs(entry, study, n) for entry in entries for n in range(2, study.most_rounds + 1))
    return Estimate(scored_runs, stored, seconds / count, count, stops_early, later)
