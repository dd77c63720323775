"""The rules of a fair comparison: tune on validation data, then score the choice on test data with fresh seeds."""

from seqlab.reports.results import SMALLER_BUDGETS
from seqlab.settings.resolved import Settings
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


def seeds_of(entry: Entry, study: Study, round: int) -> list[int]:
    """Rounds count from 1. On a task with a lag each has as many seeds as the first; on others, as all before it."""
    first = study.first_seeds
    if round == 1:
        return first
    before = len(first) * (round - 1 if entry.has_lag else 2 ** (round - 2))
    return list(range(first[0] + before, first[0] + before + (len(first) if entry.has_lag else before)))


def run_entry(entry: Entry, study: Study, round: int = 1) -> Jobs[None]:
    """A horizon hangs on the luck of its tuning, which more seeds would only share. So each round is tuned afresh."""
    seeds = seeds_of(entry, study, round)
    tuning_seeds = study.tuning_seeds(seeds[0] if entry.has_lag else study.first_seeds[0])
    earlier = list[Candidate]()
    solved = dict[int, bool]()
    while (lag := next_lag(study.ladder, len(entry.lags), solved)) is not None:
        best, ranked = yield from tune(entry.lags[lag].with_seeds(*tuning_seeds), earlier)
        jobs = [Job(_with_branches(best).but(seed=seed), scored=True, pilot=study.pilot) for seed in seeds]
        if best.architecture.is_network or best.load_task().is_stream or len(jobs) == 1:
            records = yield jobs
        else:  # seeds make no difference, so one fit serves them all. A language model's run is more than its record
            records = yield jobs[:1]
            records = records + (yield [job._replace(same_as=records[0]) for job in jobs[1:]])
        solved[lag] = 2 * sum(record.solved_step is not None for record in records) > len(records)  # on validation data
        if solved[lag]:
            earlier = ranked


def _with_branches(settings: Settings) -> Settings:
    """So that the report can say what a smaller budget would have found. With a lag, the step of the solution does."""
    if not settings.architecture.is_network or settings.training.schedule == "cosine" or settings.load_task().threshold:
        return settings
    return settings.but(branches=tuple(sorted({*SMALLER_BUDGETS, *settings.training.branches})))


def most_lags(entry: Entry, study: Study) -> int:
    count = len(entry.lags)
    return min(count, count // 2 + 2) if study.ladder == "search" else count


def most_scored_runs(entry: Entry, study: Study, round: int = 1) -> int:
    return most_lags(entry, study) * len(seeds_of(entry, study, round))
