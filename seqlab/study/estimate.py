"""How much work a study is, from a few timed steps of each contest."""

import math
from dataclasses import dataclass
from pathlib import Path

from seqlab.models import is_counted
from seqlab.reports.text import counted
from seqlab.settings import Settings
from seqlab.study.contests import make_contests
from seqlab.study.file import Study
from seqlab.study.probes import time_steps
from seqlab.study.protocol import compete, most_rungs, most_runs
from seqlab.study.store import RunStore, job_key
from seqlab.study.workers import local_count, local_workers
from seqlab.tasks import load_task
from seqlab.training import check_interval

FORWARD_SHARE = 0.4  # of a training step's time


@dataclass(frozen=True)
class Estimate:
    runs: int  # at most
    stored: int
    seconds: float  # if no run or ladder stops early
    workers: int
    stops_early: bool

    def __str__(self) -> str:
        limit = "at most " * self.stops_early
        time = f"{self.seconds / 3600:.1f} hours" if self.seconds > 7200 else f"{self.seconds / 60:.1f} minutes"
        text = f"{limit}{self.runs:,} runs, {self.stored:,} of them stored already; "
        text += f"{limit}about {time} on {counted(self.workers, 'worker')}."
        return (
            text[0].upper()
            + text[1:]
            + " Runs that solve their task and ladders that fail stop early, often saving most of that."
            * self.stops_early
        )


def _seconds(settings: Settings, tokens_per_second: float, tokens_per_step: float, first: Settings) -> float:
    task = load_task(settings)
    stretch = task.batch_shapes(1)[0][0] / load_task(first).batch_shapes(1)[0][0]
    held_out = sum(batch.tokens for batch in load_task(first).read("valid"))
    checks = math.ceil(settings.steps / check_interval(settings, task)) + 1
    return stretch * (settings.steps * tokens_per_step + checks * held_out * FORWARD_SHARE) / tokens_per_second


def estimate(study: Study, out: Path, workers: int | None) -> Estimate:
    contests, store = make_contests(study), RunStore(out)
    firsts = [contest.rungs[0][0] for contest in contests]
    count = local_count(workers, [contest.rungs[-1][0] for contest in contests])
    runs = stored = 0
    seconds = 0.0
    with local_workers(count, firsts) as pool:
        timed = [None if is_counted(first) else pool.submit(time_steps, {"": first}, "", "") for first in firsts]
        for contest, first, future in zip(contests, firsts, timed):
            done, finished, jobs = 0, False, compete(contest, study)
            try:  # follow the contest as far as stored runs go
                records = [store.load(job_key(job)) for job in next(jobs)]
                while (done := done + sum(record is not None for record in records)) and all(records):
                    records = [store.load(job_key(job)) for job in jobs.send(list(filter(None, records)))]
            except StopIteration:
                finished = True
            most = done if finished else most_runs(contest, study)
            runs, stored = runs + most, stored + done
            for timing in future.result() if future else ():
                rate, rungs = max(timing.tokens_per_second), contest.rungs[-most_rungs(contest, study) :]
                each = [_seconds(trials[0], rate, timing.tokens_per_step, first) for trials in rungs]
                seconds += (most - done) * sum(each) / len(each)
    return Estimate(runs, stored, seconds / count, count, any(load_task(first).threshold for first in firsts))
