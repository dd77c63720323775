"""Choose a learning rate and an initialisation on validation data. The procedure is the same for every architecture.

It starts from one rate, and moves along the series 0.001, 0.002, 0.005, 0.01, ... until the best rate has a worse one
on each side. Then it tries the other initialisations. It stops sooner only if its budget of steps runs out.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from seqlab.arch.initialise import LONGEST_MEMORY_FIRST
from seqlab.arch.optimisers import OPTIMISERS
from seqlab.datasets import Task
from seqlab.run.loop import MARGIN
from seqlab.run.record import Record
from seqlab.settings.resolved import Settings
from seqlab.study.entries import Choices
from seqlab.study.job import Job, Jobs

RATES = [float(f"{digit}e{power}") for power in range(-6, 1) for digit in (1, 2, 5)]
# On a task with no threshold, trials are whole runs in small: first many of the short kind, then a few of the long.
# These are their shares of the budget.
SHORT, LONG = 1 / 32, 1 / 8
FEWEST_STEPS = 20
PLATEAU = 0.15  # a trial that has closed less of the gap from the baseline to the threshold has learnt nothing yet
EASY = 0.5  # the share of its steps within which the last lag's winner must solve this one, to keep its initialisation


class Candidate(NamedTuple):
    choice: int  # in `Choices.settings`
    rate: int  # in RATES


class Search(ABC):
    def __init__(self, choices: Choices) -> None:
        self.choices, self.task = choices, choices.settings[0].load_task()
        self.steps = choices.settings[0].training.steps
        self.steps_left = choices.trials * self.steps
        self.records: dict[Candidate, Record] = {}  # in the order that they were tried
        self.order = list(range(len(choices.settings)))

    @abstractmethod
    def best(self, last_winner: Candidate | None) -> Jobs[Candidate]:
        """`last_winner` is that of the lag before."""

    def settings(self, candidate: Candidate) -> Settings:
        settings = self.choices.settings[candidate.choice]
        return settings.but(learning_rate=RATES[candidate.rate]) if self.choices.rate_is_open else settings

    def start(self) -> Candidate:
        optimiser = OPTIMISERS[self.choices.settings[0].training.optimiser]
        return Candidate(self.order[0], RATES.index(optimiser.USUAL_RATE))

    def ranked(self) -> list[Candidate]:
        """Best first. A tie goes to the earlier."""
        return sorted(self.records, key=lambda candidate: self.rank(self.records[candidate]))

    def rank(self, record: Record) -> tuple[float, ...]:
        """Lower is better."""
        if record.valid_score is None:
            return math.inf, math.inf, math.inf
        error = -record.valid_score if self.task.metric.higher_is_better else record.valid_score
        return solved_at(record, self.task), error

    def untried(self, candidates: list[Candidate]) -> list[Candidate]:
        return [c for c in dict.fromkeys(candidates) if c not in self.records and 0 <= c.rate < len(RATES)]

    def other_rates(self, best: Candidate, *moves: int) -> list[Candidate]:
        return [best._replace(rate=best.rate + move) for move in moves] if self.choices.rate_is_open else []

    def other_inits(self, best: Candidate) -> list[Candidate]:
        return [best._replace(choice=choice) for choice in self.order]

    def job(self, candidate: Candidate, steps: int) -> Job:
        return Job(self.settings(candidate), test=False, give_up_at=steps if steps < self.steps else None)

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


class ListedSearch(Search):
    """A user's own `search`: every trial, in full."""

    def best(self, last_winner: Candidate | None) -> Jobs[Candidate]:
        trials = [Candidate(choice, 0) for choice in self.order]
        if self.task.threshold is None:
            records = yield [Job(self.settings(trial), test=False) for trial in trials]
            self.records = dict(zip(trials, records))
            return self.ranked()[0]
        for trial in dict.fromkeys([last_winner if last_winner in trials else trials[0], *trials]):
            # A trial that is slower than an earlier one cannot win, so stopping it there changes no choice.
            soonest = None if math.isinf(self.soonest()) else int(self.soonest())
            (self.records[trial],) = yield [Job(self.settings(trial), test=False, give_up_at=soonest)]
        return self.ranked()[0]


class ScoreSearch(Search):
    """For the best score at the end of training."""

    def job(self, candidate: Candidate, steps: int) -> Job:
        return Job(self.settings(candidate), test=False, shortened_to=steps if steps < self.steps else None)

    def rank(self, record: Record) -> tuple[float, ...]:
        """Scores that have not left the baseline say nothing yet. The training loss then shows which is on its way."""
        if record.valid_score is None or record.train_loss is None:
            return (math.inf,)
        if not self.task.metric.better(record.valid_score, self.task.baseline_on_validation):
            return 1, record.train_loss
        return 0, *super().rank(record), record.train_loss

    def best(self, last_winner: Candidate | None) -> Jobs[Candidate]:
        budget = self.steps_left
        short, long = (min(self.steps, max(FEWEST_STEPS, int(share * budget))) for share in (SHORT, LONG))
        start = self.start()
        yield from self.run(self.untried([start, *self.other_rates(start, -1, 1)]), short)
        yield from self._bracket(short, reserve=3 * long if long > short else 0)
        yield from self.run(self.untried(self.other_inits(self.ranked()[0])), short)
        best = self.ranked()[0]
        if long > short and self.steps_left >= 2 * long:
            # A longer run tends to want a lower rate, and an initialisation that starts slowly may end well.
            runners_up = [c._replace(rate=best.rate) for c in self.ranked() if c.choice != best.choice]
            self.records = {}
            yield from self.run(self.untried([best, *self.other_rates(best, -1)]), long)
            yield from self._bracket(long)
            yield from self.run([c._replace(rate=self.ranked()[0].rate) for c in runners_up[:1]], long)
        yield from self._bracket(long)
        return self.ranked()[0]

    def _bracket(self, steps: int, reserve: int = 0) -> Jobs[None]:
        """Go on while the best rate is at an edge of those tried."""
        while self.steps_left >= reserve + steps:
            best = self.ranked()[0]
            rates = [candidate.rate for candidate in self.records]
            beyond = [c for c in self.other_rates(best, -1, 1) if not min(rates) <= c.rate <= max(rates)]
            if not (yield from self.run(self.untried(beyond), steps)):
                return


class LagSearch(Search):
    """For the soonest solution. On these tasks a run can learn nothing for long and then succeed, so no trial is
    cut off until another has solved the task; from then on, each stops where it can no longer win.
    """

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        places = {init: place for place, init in enumerate(LONGEST_MEMORY_FIRST)}
        inits = [settings.used().get("init", "") for settings in choices.settings]
        self.order.sort(key=lambda choice: places.get(inits[choice], len(places)))

    def _has_learnt(self, record: Record) -> bool:
        if record.valid_score is None or self.task.threshold is None:
            return False
        baseline = self.task.baseline_on_validation
        return self.task.solved(record.valid_score) or (
            (record.valid_score - baseline) / (self.task.threshold - baseline) > PLATEAU
        )

    def rank(self, record: Record) -> tuple[float, ...]:
        """Trials on the plateau tie, so that noise does not lead the search; and so do those solved equally soon."""
        if not self._has_learnt(record):
            return math.inf, math.inf, record.valid_score is None
        steps, error = super().rank(record)
        return (steps, error) if math.isinf(steps) else (steps,)

    def best(self, last_winner: Candidate | None) -> Jobs[Candidate]:
        start = last_winner or self.start()
        wanted = [start]
        while (yield from self.run(self.untried(wanted)[:1], int(min(self.steps, self.soonest())))):
            best = self.ranked()[0]
            if not self._has_learnt(self.records[best]):  # no lead yet, so cast about widely
                first, second, *others = [*self.other_inits(start), start]
                lower, higher, lowest = [*self.other_rates(start, -2, 2, -4), start, start, start][:3]
                wanted = [first, lower, second, higher, *others, lowest]
            elif last_winner and self.soonest() <= EASY * self.steps:
                wanted = [*self.other_rates(best, -1, 1), self.other_inits(best)[0]]
            else:
                wanted = [self.other_inits(best)[0], *self.other_rates(best, -1, 1), *self.other_inits(best)]
        return self.ranked()[0]


def tune(choices: Choices, last_winner: Candidate | None) -> Jobs[tuple[Settings, Candidate | None]]:
    """The settings to score, and where to start at the next lag."""
    if not choices.trials:
        return choices.settings[0], None
    has_lag = choices.settings[0].load_task().threshold is not None
    automatic = LagSearch if has_lag else ScoreSearch
    search = ListedSearch(choices) if choices.listed else automatic(choices)
    winner = yield from search.best(last_winner)
    return search.settings(winner), winner
