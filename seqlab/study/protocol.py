"""The rules of a fair contest: tune on validation data, then score the choice on test data with fresh seeds.

A contest is a generator that yields the jobs it needs next and is sent their records, so these rules know nothing
of processes or files.
"""

import math
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from seqlab.arch import get_backend
from seqlab.arch.backend import Array
from seqlab.datasets import Task
from seqlab.machine import describe_machine
from seqlab.models import is_counted
from seqlab.record import Record
from seqlab.settings import Settings
from seqlab.study.contests import Contest
from seqlab.study.file import Study
from seqlab.tasks import load_task
from seqlab.training import MARGIN, Control, failure, run


class Finished(NamedTuple):
    record: Record
    losses: dict[str, Array]
    machine: dict[str, str]


class Job(NamedTuple):
    settings: Settings
    test: bool
    give_up_at: int | None = None

    def run(self, resume_file: Path | None = None) -> Finished:
        try:
            record, _, losses = run(self.settings, self.test, Control(self.give_up_at, None, resume_file))
        except MemoryError as error:
            record, losses = failure(self.settings, error), {}
        return Finished(record, losses, machine_of(self.settings))


def machine_of(settings: Settings) -> dict[str, str]:
    return describe_machine(None if is_counted(settings) else get_backend(settings.backend).device_name)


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


def next_rung(ladder: str, count: int, solved: dict[int, bool]) -> int | None:
    """Which length to run next, given whether most seeds solved each of those run so far.

    "all" runs every one, and "climb" stops at the first failure. "search" climbs two at a time, and after a failure
    goes back for the one that it skipped.
    """
    passed = max((rung for rung in solved if solved[rung] or ladder == "all"), default=-1)
    failed = min((rung for rung in solved if rung > passed), default=count)
    if failed == passed + 1:
        return None
    return passed + 1 if ladder != "search" or passed < 0 else min(passed + 2, failed - 1)


def compete(contest: Contest, study: Study) -> Jobs:
    winner, solved = 0, dict[int, bool]()
    while (rung := next_rung(study.ladder, len(contest.rungs), solved)) is not None:
        trials = contest.rungs[rung]
        best = yield from _tune([trials[winner], *trials[:winner], *trials[winner + 1 :]], load_task(trials[0]))
        records = yield [Job(best.but(seed=seed), test=True) for seed in sorted(set(study.seeds))]
        solved[rung] = 2 * sum(record.solved_step is not None for record in records) > len(
            records
        )  # on validation data
        winner = trials.index(best) if solved[rung] else winner


def most_rungs(contest: Contest, study: Study) -> int:
    count = len(contest.rungs)
    return min(count, count // 2 + 2) if study.ladder == "search" else count


def most_runs(contest: Contest, study: Study) -> int:
    trials = len(contest.rungs[0])
    return most_rungs(contest, study) * (len(set(study.seeds)) + trials * (trials > 1))
