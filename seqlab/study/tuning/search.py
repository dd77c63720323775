"""What the searches share: candidates, their ranking, and a budget of steps."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Task
from seqlab.run.loop import MARGIN
from seqlab.run.record import Record
from seqlab.settings.resolved import Settings
from seqlab.study.entries import Choices
from seqlab.study.job import Job, Jobs

RATES = [float(f"{digit}e{power}") for power in range(-6, 1) for digit in (1, 2, 5)]


class Candidate(NamedTuple):
    choice: int  # in `Choices.settings`
    rate: int  # in RATES


class Search(ABC):
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.task = choices.settings[0].load_task()
        self.steps = choices.settings[0].training.steps
        self.steps_left = choices.trials * self.steps
        self.records: dict[Candidate, Record] = {}  # in the order that they were tried
        self.order = list(range(len(choices.settings)))

    @abstractmethod
    def search(self, earlier: list[Candidate]) -> Jobs[list[Candidate]]:
        """The most promising candidates, best first. `earlier` are those of the lag before, if there was one."""

    def settings(self, candidate: Candidate) -> Settings:
        settings = self.choices.settings[candidate.choice]
        return settings.but(learning_rate=RATES[candidate.rate]) if self.choices.rate_is_open else settings

    def start(self) -> Candidate:
        optimiser = OPTIMISERS[self.choices.settings[0].training.optimiser]
        return Candidate(self.order[0], RATES.index(optimiser.USUAL_RATE))

    def ranked(self) -> list[Candidate]:
        """The candidates tried, best first. A tie goes to the earlier."""
        return sorted(self.records, key=lambda candidate: self.rank(self.records[candidate]))

    def rank(self, record: Record) -> tuple[float, ...]:
        """A key by which to sort trials: lower is better."""
        if record.valid_score is None:
            return math.inf, math.inf
        error = -record.valid_score if self.task.metric.higher_is_better else record.valid_score
        return solved_at(record, self.task), error

    def untried(self, candidates: list[Candidate]) -> list[Candidate]:
        return [c for c in dict.fromkeys(candidates) if c not in self.records and 0 <= c.rate < len(RATES)]

    def other_rates(self, best: Candidate, *moves: int) -> list[Candidate]:
        return [best._replace(rate=best.rate + move) for move in moves] if self.choices.rate_is_open else []

    def beyond_the_edge(self, best: Candidate) -> list[Candidate]:
        """The next rates, where the best is the highest or the lowest so far."""
        rates = [candidate.rate for candidate in self.records]
        return [other for other in self.other_rates(best, -1, 1) if not min(rates) <= other.rate <= max(rates)]

    def other_inits(self, best: Candidate) -> list[Candidate]:
        return [best._replace(choice=choice) for choice in self.order]

    def job(self, candidate: Candidate, steps: int) -> Job:
        return Job(self.settings(candidate), scored=False, give_up_at=steps if steps < self.steps else None)

    def run(self, candidates: list[Candidate], steps: int) -> Jobs[bool]:
        """Try as many as the budget allows, for so many steps each. False if that is none."""
        affordable = candidates[: self.steps_left // steps]
        if affordable:
            records = yield [self.job(candidate, steps) for candidate in affordable]
            self.records |= dict(zip(affordable, records))
            self.steps_left -= sum(record.steps for record in records)
        return bool(affordable)

    def soonest(self) -> float:
        return min((solved_at(record, self.task) for record in self.records.values()), default=math.inf)


def solved_at(record: Record, task: Task) -> float:
    return record.steps if record.valid_score is not None and task.solved(record.valid_score, MARGIN) else math.inf
