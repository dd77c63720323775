"""The search for the soonest solution of a task with a lag.

On these tasks a run can learn nothing for long and then succeed. So no trial is cut off until another has solved the
task; from then on, each stops where it can no longer win.
"""

import math

from seqlab.arch.initialise import LONGEST_MEMORY_FIRST
from seqlab.run.checks import Checks
from seqlab.run.record import Record
from seqlab.study.entries import Choices
from seqlab.study.job import Job, Jobs
from seqlab.study.tuning.search import Candidate, Search

PLATEAU = 0.15  # a trial that has closed less of the gap from the baseline to the threshold has learnt nothing yet
EASY = 0.5  # the share of its steps within which the last lag's winner must solve this one, to keep its initialisation
LUCKY = 0.3  # a solution that takes more than this share of the steps is tried again with another seed
SOONER = 0.75  # a higher rate fails on more seeds, so to win it must solve the task in under this share of the steps
FEWEST_CHECKS = 2  # solutions within so many checks tie: to be sooner still is not worth a riskier rate
# Places in the order of initialisations: the one that carries a gradient farthest, the usual one, and the next.
FARTHEST, USUAL, ANOTHER = 0, 1, 2
# Moves along RATES from the optimiser's usual rate. Two rates are a factor of about 5.
FAR_BELOW, BELOW, JUST_BELOW, SAME, ABOVE = -4, -2, -1, 0, 2
FIRST_TRIALS = (  # while nothing has been learnt, each trial is far from those before it
    (FARTHEST, SAME),
    (USUAL, ABOVE),
    (FARTHEST, BELOW),
    (ANOTHER, JUST_BELOW),
    (FARTHEST, ABOVE),
    (ANOTHER, ABOVE),
    (FARTHEST, FAR_BELOW),
    (USUAL, SAME),
)


class LagSearch(Search):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self.check_every = Checks(choices.settings[0], self.task).every
        inits = [settings.used().get("init") for settings in choices.settings]
        farthest = next((inits.index(init) for init in LONGEST_MEMORY_FIRST if init in inits), 0)
        self.order.sort(key=lambda choice: choice != farthest)
        self.has_confirmed = False
        self.passed_over: set[Candidate] = set()  # solutions that the budget could not confirm

    def _has_learnt(self, record: Record) -> bool:
        if record.valid_score is None or self.task.threshold is None:
            return False
        baseline = self.task.baseline_on_validation
        progress = (record.valid_score - baseline) / (self.task.threshold - baseline or math.inf)
        return self.task.solved(record.valid_score) or progress > PLATEAU

    def rank(self, record: Record) -> tuple[float, ...]:
        """Trials on the plateau tie, so that noise does not lead the search; and so do those solved equally soon."""
        if not self._has_learnt(record):
            return math.inf, math.inf, record.valid_score is None
        steps, error = super().rank(record)
        return (steps, error) if math.isinf(steps) else (max(steps, FEWEST_CHECKS * self.check_every),)

    def start(self) -> Candidate:
        usual = super().start()
        return usual._replace(rate=usual.rate - self.choices.settings[0].architecture.rates_below_usual)

    def ranked(self) -> list[Candidate]:
        return sorted(super().ranked(), key=self.passed_over.__contains__)

    def search(self, earlier: list[Candidate]) -> Jobs[list[Candidate]]:
        wanted = earlier[:1] or [self.start()]
        while wanted and (yield from self.run(wanted[:1], self._steps_to_win(wanted[0]))):
            if self.ranked()[0] == wanted[0]:
                yield from self._confirm(wanted[0], is_first_lag=not earlier)
            wanted = self.untried(self._going_on_from(earlier) if earlier else self._from_nothing())
        best_of_each: dict[int, Candidate] = {}
        for candidate in (*self.ranked(), *earlier):
            best_of_each.setdefault(candidate.choice, candidate)
        return list(best_of_each.values())

    def _confirm(self, leader: Candidate, is_first_lag: bool) -> Jobs[None]:
        """A solution may be one seed's luck. If another seed finds none, it does not count.

        A late one is always tried again. So is any at the first lag, where a bad choice would end the whole ladder.
        """
        is_doubtful = is_first_lag or self.soonest() > LUCKY * self.steps
        if not is_doubtful or math.isinf(self.soonest()):
            return
        if self.steps_left < self.steps:
            if is_first_lag and self.has_confirmed:
                self.passed_over.add(leader)
            return
        (record,) = yield [Job(self.settings(leader).but(seed=self.choices.second_seed), scored=False)]
        self.steps_left -= record.steps
        if record.solved_step is None:
            self.records[leader] = record
        else:
            self.has_confirmed = True

    def _steps_to_win(self, candidate: Candidate) -> int:
        if math.isinf(soonest := self.soonest()):
            return self.steps
        if candidate.rate <= self.ranked()[0].rate:
            return int(soonest)
        every = self.check_every
        return min(int(soonest), every * max(1, math.ceil(SOONER * soonest / every) - 1))

    def _from_nothing(self) -> list[Candidate]:
        """The next candidates, most promising first. Follow a lead if there is one, and otherwise look widely."""
        start = self.start()
        best = self.ranked()[0]
        places = [*FIRST_TRIALS, *((place, move) for move in (SAME, ABOVE, BELOW) for place in range(len(self.order)))]
        wide = [
            Candidate(self.order[place % len(self.order)], start.rate + (move if self.choices.rate_is_open else 0))
            for place, move in places
        ]
        if not self._has_learnt(self.records[best]):
            return wide
        return [*self.beyond_the_edge(best), *self.other_inits(best)[:3], *self.other_rates(best, -1, 1), *wide]

    def _going_on_from(self, earlier: list[Candidate]) -> list[Candidate]:
        """A longer lag costs more, so only what is near the last winner is tried, and its nearest rival."""
        best = self.ranked()[0]
        # Short lags cannot show what the farthest-reaching initialisation is worth, so it always gets another chance.
        farthest = [
            candidate._replace(rate=min(candidate.rate, earlier[0].rate))
            for candidate in earlier
            if candidate.choice == self.order[0] != earlier[0].choice
        ]
        rival = farthest or earlier[1:2]
        if not self._has_learnt(self.records[best]):
            return [*farthest, *(lower for c in (earlier[0], *farthest) for lower in self.other_rates(c, -2)), *rival]
        if math.isinf(self.soonest()):
            return [*farthest, *self.other_rates(best, -1), *rival]
        return [*farthest, *self.other_rates(best, -1, 1), *(rival if self.soonest() > EASY * self.steps else ())]
