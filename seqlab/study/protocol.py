"""The rules of a fair comparison: tune on validation data, then score the choice on test data with fresh seeds."""

from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.job import Job, Jobs
from seqlab.study.tuning import tune
from seqlab.study.tuning.search import Candidate


def next_lag(ladder: str | None, count: int, solved: dict[int, bool]) -> int | None:
    """Which length to run next, given whether most seeds solved each of those run so far.

    "all" runs every one, and "climb" stops at the first failure. "search" climbs two at a time, and after a failure
    goes back for the one that it skipped.
    """
    passed = max((lag for lag in solved if solved[lag] or ladder in ("all", None)), default=-1)
    failed = min((lag for lag in solved if lag > passed), default=count)
    if failed == passed + 1:
        return None
    return passed + 1 if ladder != "search" or passed < 0 else min(passed + 2, failed - 1)


def run_entry(entry: Entry, study: Study) -> Jobs[None]:
    earlier, solved = list[Candidate](), dict[int, bool]()
    while (lag := next_lag(study.ladder, len(entry.lags), solved)) is not None:
        best, ranked = yield from tune(entry.lags[lag], earlier)
        jobs = [Job(best.but(seed=seed), test=True) for seed in sorted(set(study.seeds))]
        if best.architecture.descends or best.load_task().kind == "text" or len(jobs) == 1:
            records = yield jobs
        else:  # seeds make no difference, so one fit serves them all. A language model's run is more than its record
            records = yield jobs[:1]
            records = records + (yield [job._replace(same_as=records[0]) for job in jobs[1:]])
        solved[lag] = 2 * sum(record.solved_step is not None for record in records) > len(records)  # on validation data
        if solved[lag]:
            earlier = ranked


def most_lags(entry: Entry, study: Study) -> int:
    count = len(entry.lags)
    return min(count, count // 2 + 2) if study.ladder == "search" else count


def most_scored_runs(entry: Entry, study: Study) -> int:
    return most_lags(entry, study) * len(set(study.seeds))
