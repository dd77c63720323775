"""The search for the best score at the end of training: first many short trials, then long ones for the rest.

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
FEWEST_LONG = 2  # trials, whose steps the short ones must leave
CLEARLY_LEARNT = 0.05  # by this share of the baseline's score, a trial must beat it to be judged on validation data


class ScoreSearch(Search):
    def job(self, candidate: Candidate, steps: int) -> Job:
        return Job(self.settings(candidate), scored=False, shortened_to=steps if steps < self.steps else None)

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
            self.short = 2 * self.short
            self.records = {}
        yield from self.run(self.untried([start, *self.other_rates(start, -1, 1)]), self.short)
        kept_for_inits = (len(self.order) - 1) * self.short
        kept_for_long = FEWEST_LONG * self.long if self.long > self.short else 0
        yield from self._bracket(self.short, reserve=kept_for_inits + kept_for_long)
        affordable = max(0, self.steps_left - kept_for_long) // self.short
        yield from self.run(self.untried(self.other_inits(self.ranked()[0]))[:affordable], self.short)

        promising = self.ranked()
        if self.long > self.short and self.steps_left >= self.long:
            self.records = {}
            yield from self.run(promising[:1], self.long)
        while (yield from self.run(self._next_long(promising)[:1], self.long)):
            pass
        return self.ranked()

    def _bracket(self, steps: int, reserve: int) -> Jobs[None]:
        """Go on while the best rate is at an edge of those tried, leaving `reserve` of the budget."""
        while wanted := self.untried(self.beyond_the_edge(self.ranked()[0])):
            if self.steps_left < reserve + steps:
                return
            yield from self.run(wanted[:1], steps)

    def _next_long(self, promising: list[Candidate]) -> list[Candidate]:
        """A longer run mostly wants a lower rate; and an initialisation that starts slowly may end well."""
        best = self.ranked()[0]
        other_inits = [best._replace(choice=candidate.choice) for candidate in promising]
        return self.untried([*self.other_rates(best, -1, 1), *other_inits, *self.other_rates(best, -2, 2)])
