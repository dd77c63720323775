"""Drive many generators of jobs at once over a pool, storing each run as it ends and reusing those already stored."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue

from seqlab.progress import tell
from seqlab.record import Record
from seqlab.study.protocol import Finished, Job, Jobs
from seqlab.study.store import RunStore, job_key
from seqlab.study.workers import Workers


@dataclass(eq=False)
class Strand:
    """Work that goes in order: each list of jobs depends on the records of the last."""

    name: str
    jobs: Jobs
    most_runs: int
    keys: list[str] = field(default_factory=list)  # of all its runs so far
    wanted: list[str] = field(default_factory=list)  # those of the latest list


class Scheduler:
    def __init__(self, pool: Workers, store: RunStore, advance: Callable[[int, str], None]) -> None:
        """`advance` hears how many more runs are done or were not needed, and a word on the latest."""
        self.pool, self.store, self.advance = pool, store, advance
        self.records: dict[str, Record] = {}
        self.ended: SimpleQueue[tuple[str, Future[Finished]]] = SimpleQueue()
        self.waiting: dict[str, list[Strand]] = defaultdict(list)  # for each running job

    def run(self, strands: list[Strand]) -> None:
        for strand in strands:
            self._resume(strand)
        while self.waiting:
            key, future = self.ended.get()
            self.store.save(key, future.result())
            record = self.records[key] = future.result().record
            for strand in self.waiting.pop(key):
                if record.error:
                    tell(f"{strand.name} failed: {record.error}")
                self.advance(1, strand.name)
                self._resume(strand)

    def _resume(self, strand: Strand) -> None:
        while all(key in self.records for key in reversed(strand.wanted)):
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
            future = self.pool.submit(job.run, self.store.resume_file(key) if self.pool.local else None)
            future.add_done_callback(lambda future: self.ended.put((key, future)))
        if strand not in self.waiting[key]:
            self.waiting[key].append(strand)
        return key
