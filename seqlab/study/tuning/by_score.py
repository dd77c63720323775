"""The search for the best score at the end of training: first many short trials, then a few long ones.

A short trial is a whole run in small, with its schedule squeezed to fit. One that was merely cut off would be judged
with its learning rate still high.
"""

import math

from seqlab.run.record import Record
from seqlab.study.job import Job, Jobs
from seqlab.study.tuning.search import Candidate, Search

SHORT, LONG = 1 / 10, 1  # of a run's steps
FULL_BUDGET = 4  # runs; with a smaller budget, both kinds of trial shrink in proportion
FEWEST_STEPS = 20
CLEARLY_LEARNT = 0.05  # by this share of the baseline's score, a trial must beat it to be judged on validation data


class ScoreSearch(Search):
    def job(self, candidate: Candidate, steps: int) -> Job:
        return Job(self.settings(candidate), test=False, shortened_to=steps if steps < self.steps else None)

    def _has_learnt(self, record: Record) -> bool:
        if record.valid_score is None:
            return False
        baseline = self.task.baseline_on_validation
        clearly = abs(record.valid_score - baseline) > CLEARLY_LEARNT * abs(baseline)
        return clearly and self.task.metric.better(record.valid_score, baseline)

    def rank(self, record: Record) -> tuple[float, ...]:
        """A short trial that is still near the baseline may be on a plateau, so its training loss speaks for it."""
        if record.valid_score is None or record.train_loss is None:
            return (math.inf,)
        if record.steps == self.short < self.long and not self._has_learnt(record):
            return 1, record.train_loss
        return 0, *super().rank(record), record.train_loss

    def search(self, earlier: list[Candidate]) -> Jobs[list[Candidate]]:
        steps = self.steps * min(1, self.choices.trials / FULL_BUDGET)
        self.short, self.long = (min(self.steps, max(FEWEST_STEPS, int(share * steps))) for share in (SHORT, LONG))
        start = self.start()
        yield from self.run([start], self.short)
        if not self._has_learnt(self.records[start]) and 2 * self.short < self.long:  # too short to tell
            self.short, self.records = 2 * self.short, {}
        yield from self.run(self.untried([start, *self.other_rates(start, -1, 1)]), self.short)
        yield from self._bracket(self.short, reserve=2 * self.long if self.long > self.short else 0)
        yield from self.run(self.untried(self.other_inits(self.ranked()[0])), self.short)

        best, *others = self.ranked()
        if self.long > self.short and self.steps_left >= 2 * self.long:
            # A longer run mostly wants a lower rate; and an initialisation that starts slowly may end well.
            rivals = self.other_rates(best, -1) or [other for other in others if other.choice != best.choice][:1]
            self.records = {}
            yield from self.run(self.untried([best, *rivals]), self.long)
        yield from self._bracket(self.long, reserve=0)
        return self.ranked()

    def _bracket(self, steps: int, reserve: int) -> Jobs[None]:
        """Go on while the best rate is at an edge of those tried, leaving `reserve` of the budget."""
        while self.steps_left >= reserve + steps:
            if not (yield from self.run(self.untried(self.beyond_the_edge(self.ranked()[0])), steps)):
                return
