"""Drive many generators of jobs at once over a pool, storing each run as it ends and reusing those already stored."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field

from seqlab.progress import tell
from seqlab.record import Record
from seqlab.study.protocol import Job, Jobs
from seqlab.study.store import Losses, RunStore, job_key


@dataclass(eq=False)
class Strand:
    """Work that goes in order: each list of jobs depends on the records of the last."""

    name: str
    jobs: Jobs
    most_runs: int
    keys: list[str] = field(default_factory=list)  # of all its runs so far
    wanted: list[str] = field(default_factory=list)  # those of the latest list


class Scheduler:
    def __init__(self, pool: Executor, store: RunStore, advance: Callable[[int, str], None]) -> None:
        """`advance` hears how many more runs are done or were not needed, and a word on the latest."""
        self.pool, self.store, self.advance = pool, store, advance
        self.records: dict[str, Record] = {}
        self.running: dict[Future[tuple[Record, Losses]], str] = {}
        self.waiting: dict[str, list[Strand]] = defaultdict(list)  # for each running job

    def run(self, strands: list[Strand]) -> None:
        for strand in strands:
            self._resume(strand)
        while self.running:
            for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                key = self.running.pop(future)
                self.records[key], losses = future.result()
                self.store.save(key, self.records[key], losses)
                for strand in self.waiting.pop(key):
                    if error := self.records[key].error:
                        tell(f"{strand.name} failed: {error}")
                    self.advance(1, strand.name)
                    self._resume(strand)

    def _resume(self, strand: Strand) -> None:
        while all(key in self.records for key in strand.wanted):
            records = [self.records[key] for key in strand.wanted]
            try:
                jobs = strand.jobs.send(records) if records else next(strand.jobs)
            except StopIteration:
                return self.advance(strand.most_runs - len(strand.keys), "")
            strand.wanted = [self._start(strand, job) for job in jobs]
            strand.keys += strand.wanted

    def _start(self, strand: Strand, job: Job) -> str:
        key = job_key(job)
        if key not in self.waiting and (stored := self.records.get(key) or self.store.load(key)):
            self.records[key] = stored
            self.advance(1, strand.name)
            return key
        if key not in self.waiting:
            self.running[self.pool.submit(job.run)] = key
        if strand not in self.waiting[key]:
            self.waiting[key].append(strand)
        return key
