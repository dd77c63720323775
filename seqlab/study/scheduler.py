"""Drive many generators of jobs at once over a pool, storing each run as it ends and reusing those already stored."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from seqlab.run.record import Record
from seqlab.study.job import Finished, Job, Jobs
from seqlab.study.store import RunStore, job_key
from seqlab.study.workers import WAIT_SECONDS, Workers
from seqlab.system.progress import tell


@dataclass(eq=False)
class Chain:
    """Work that goes in order: each list of jobs depends on the records of the last."""

    name: str
    jobs: Jobs[None]
    priority: int = 0  # lower goes first
    done: dict[str, Job] = field(default_factory=dict)  # by key, those of its lists that are complete
    wanted: list[tuple[str, Job]] = field(default_factory=list)  # the latest list
    finished: bool = False


class Scheduler:
    def __init__(self, pool: Workers, store: RunStore, on_progress: Callable[[Chain], None]) -> None:
        """`on_progress` hears of a chain each time that one of its lists is complete."""
        self.pool, self.store, self.on_progress = pool, store, on_progress
        self.records: dict[str, Record] = {}
        self.ended: SimpleQueue[tuple[str, Future[Finished]]] = SimpleQueue()
        self.waiting: dict[str, list[Chain]] = defaultdict(list)  # for each job that is queued or running
        self.queue: list[tuple[int, int, str, Job]] = []
        self.running = 0
        self.arrivals = itertools.count()

    def run(self, chains: list[Chain]) -> None:
        for chain in chains:
            self._resume(chain)
        while self.waiting:
            self._submit()
            try:
                key, future = self.ended.get(timeout=WAIT_SECONDS)
            except Empty:
                continue
            self.running -= 1
            self.store.save(key, future.result())
            record = self.records[key] = future.result().record
            for chain in self.waiting.pop(key):
                if record.error:
                    tell(f"{chain.name} failed: {record.error}")
                self._resume(chain)

    def _submit(self) -> None:
        """Only just enough to keep the pool busy, so that the report's first rows are the first to be finished."""
        while self.queue and self.running < self.pool.capacity:
            _, _, key, job = heapq.heappop(self.queue)
            future = self.pool.submit(job.run, self.store.resume_file(key) if self.pool.local else None)
            future.add_done_callback(lambda future, key=key: self.ended.put((key, future)))  # type: ignore[misc]
            self.running += 1

    def _resume(self, chain: Chain) -> None:
        while not chain.finished and all(key in self.records for key, _ in reversed(chain.wanted)):
            records = [self.records[key] for key, _ in chain.wanted]
            chain.done |= dict(chain.wanted)
            try:
                jobs = chain.jobs.send(records) if records else next(chain.jobs)
            except StopIteration:
                jobs = []
                chain.finished = True
            chain.wanted = [(self._ask_for(job, chain), job) for job in jobs]
            if records:
                self._submit()
                self.on_progress(chain)

    def _ask_for(self, job: Job, chain: Chain) -> str:
        key = job_key(job)
        if key not in self.waiting:
            if stored := self.records.get(key) or self.store.load(key):
                self.records[key] = stored
                return key
            heapq.heappush(self.queue, (chain.priority, next(self.arrivals), key, job))
        if chain not in self.waiting[key]:
            self.waiting[key].append(chain)
        return key
