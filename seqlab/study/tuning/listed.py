"""A user's own `search`: every trial that it lists."""

import math

from seqlab.study.job import Job, Jobs
from seqlab.study.tuning.search import Candidate, Search


class ListedSearch(Search):
    def search(self, earlier: list[Candidate]) -> Jobs[list[Candidate]]:
        trials = [Candidate(choice, 0) for choice in self.order]
        if self.task.threshold is None:
            records = yield [Job(self.settings(trial), scored=False) for trial in trials]
            self.records = dict(zip(trials, records))
            return self.ranked()
        for trial in sorted(trials, key=lambda trial: trial not in earlier[:1]):
            # A trial that is slower than an earlier one cannot win, so stopping it there changes no choice.
            soonest = None if math.isinf(self.soonest()) else int(self.soonest())
            (self.records[trial],) = yield [Job(self.settings(trial), scored=False, give_up_at=soonest)]
        return self.ranked()
