"""Drive every contest at once over a pool, storing each run as it ends and reusing those already stored."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

from seqlab.record import Record
from seqlab.study.contests import Contest
from seqlab.study.file import Study
from seqlab.study.protocol import Job, compete, most_runs
from seqlab.study.store import RunStore, job_key


class Scheduler:
    def __init__(self, study: Study, pool: Executor, store: RunStore, advance: Callable[[int, str], None]) -> None:
        """`advance` hears how many more runs are done or were not needed, and a word on the latest."""
        self.study, self.pool, self.store, self.advance = study, pool, store, advance
        self.records: dict[str, Record] = {}
        self.running: dict[Future[Record], str] = {}
        self.waiting: dict[str, list[int]] = defaultdict(list)  # the contests that need each running job

    def run(self, contests: list[Contest]) -> list[list[str]]:
        """Return the keys of each contest's runs."""
        self.contests, self.rules = contests, [compete(contest, self.study) for contest in contests]
        self.keys: list[list[str]] = [[] for _ in contests]
        self.wanted: list[list[str]] = [[] for _ in contests]
        for n in range(len(contests)):
            self._resume(n)
        while self.running:
            for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                key = self.running.pop(future)
                self.records[key] = future.result()
                self.store.save(key, self.records[key])
                for n in self.waiting.pop(key):
                    self._count(n, key)
                    self._resume(n)
        return self.keys

    def _resume(self, n: int) -> None:
        while all(key in self.records for key in self.wanted[n]):
            try:
                jobs = (
                    self.rules[n].send([self.records[key] for key in self.wanted[n]])
                    if self.wanted[n]
                    else next(self.rules[n])
                )
            except StopIteration:
                return self.advance(most_runs(self.contests[n], self.study) - len(self.keys[n]), "")
            self.wanted[n] = [self._start(n, job) for job in jobs]
            self.keys[n] += self.wanted[n]

    def _start(self, n: int, job: Job) -> str:
        key = job_key(job)
        if key not in self.waiting and (stored := self.records.get(key) or self.store.load(key)):
            self.records[key] = stored
            self._count(n, key)
            return key
        if key not in self.waiting:
            self.running[self.pool.submit(job.run)] = key
        if n not in self.waiting[key]:
            self.waiting[key].append(n)
        return key

    def _count(self, n: int, key: str) -> None:
        contest = self.contests[n]
        lag = f" at lag {self.records[key].settings.length}" if len(contest.rungs) > 1 else ""
        self.advance(1, f"{contest.label} on {contest.task}{lag}")
