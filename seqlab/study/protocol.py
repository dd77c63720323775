"""The rules of a fair contest: tune on validation data, then score the choice on test data with fresh seeds.

A contest is a generator that yields the jobs it needs next and is sent their records, so these rules know nothing
of processes or files.
"""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeAlias

from seqlab.arch.backend import Array
from seqlab.datasets import Task
from seqlab.record import Record
from seqlab.settings import Settings
from seqlab.study.contests import Contest
from seqlab.study.file import Study
from seqlab.tasks import load_task
from seqlab.training import MARGIN, failure, run


class Job(NamedTuple):
    settings: Settings
    test: bool
    give_up_at: int | None = None

    def run(self) -> tuple[Record, dict[str, Array]]:
        try:
            outcome = run(self.settings, self.test, self.give_up_at)
        except MemoryError as error:
            return failure(self.settings, error), {}
        return outcome.record, outcome.losses


Jobs: TypeAlias = Generator[list[Job], list[Record], None]


def _solved_at(record: Record, task: Task) -> float:
    return record.steps if record.valid_score is not None and task.solved(record.valid_score, MARGIN) else math.inf


def _rank(record: Record, task: Task) -> tuple[float, float]:
    """Lower is better: the trial that solved the task soonest, or failing that, had the best validation score."""
    if record.valid_score is None:
        return math.inf, math.inf
    return _solved_at(record, task), -record.valid_score if task.metric.higher_is_better else record.valid_score


def _tune(trials: list[Settings], task: Task) -> Generator[list[Job], list[Record], Settings]:
    if len(trials) == 1:
        return trials[0]
    if task.threshold is None:
        records = yield [Job(trial, test=False) for trial in trials]
    else:
        # A trial that is slower than an earlier one cannot win, so stopping it there changes no choice.
        records = []
        for trial in trials:
            soonest = min((_solved_at(record, task) for record in records), default=math.inf)
            records += yield [Job(trial, False, None if math.isinf(soonest) else int(soonest))]
    return min(zip(trials, records), key=lambda pair: _rank(pair[1], task))[0]


def compete(contest: Contest, study: Study) -> Jobs:
    winner = 0
    for trials in contest.rungs:
        task = load_task(trials[0])
        best = yield from _tune([trials[winner], *trials[:winner], *trials[winner + 1 :]], task)
        winner = trials.index(best)
        records = yield [Job(best.but(seed=seed), test=True) for seed in sorted(set(study.seeds))]
        solved = sum(record.solved_step is not None for record in records)  # on validation data
        if study.ladder == "climb" and 2 * solved <= len(records):
            return


def most_runs(contest: Contest, study: Study) -> int:
    return sum(len(set(study.seeds)) + (len(trials) if len(trials) > 1 else 0) for trials in contest.rungs)
