"""Whole studies through the real scheduler and report, with made-up runs. Run it for the table in the manual."""

import math
import sys
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from seqlab.reports.comparisons import compare, difference_table, horizon_table, score_sample
from seqlab.run.record import Record
from seqlab.study.file import load_study
from seqlab.study.job import Finished
from seqlab.study.plan import plan
from seqlab.study.runner import Runner
from seqlab.study.store import RunStore, StoredRun

LAGS = [10, 30, 100, 300, 1000, 3000]
SPREAD = 0.01  # of a score from seed to seed
LUCK, SEEDS_OWN, RUNS_OWN = 0.4, 0.3, 0.3  # of a log horizon: shared by a round, by a seed's lags, and by nothing


class World(NamedTuple):
    """Column A is ahead of the rest by `gap`: standard deviations of a score, or a factor of the horizon."""

    columns: int
    has_lag: bool = False
    gap: float = 0
    keys: dict = {}

    def truth(self, row, column):
        if not self.has_lag:
            return 0.6 + SPREAD * self.gap * (column == 0)
        return np.random.default_rng(row).uniform(math.log(25), math.log(100)) + math.log(self.gap or 1) * (column == 0)

    def record(self, job):
        used = job.settings.used()
        row, column, seed, lag = used["steps"] - 1000, used["hidden"] - 4, used["seed"], job.settings.task.length

        def noise(*owner):
            return np.random.default_rng([row, column, *owner]).standard_normal()

        if self.has_lag:
            round = 0 if "seeds" in self.keys else (seed - 1) // 3
            reach = self.truth(row, column) + LUCK * noise(1, round) + SEEDS_OWN * noise(2, seed)
            solved = reach + RUNS_OWN * noise(3, seed, lag) > math.log(lag)
            valid = test = 1.0 if solved else 0.25
            outcome = {"status": "solved" if solved else "unsolved", "solved_step": 500 if solved else None}
        else:  # the two sets of data mostly agree on which seed is the better
            valid, test = (
                self.truth(row, column) + SPREAD * (0.95 * noise(1, seed) + 0.31 * noise(n, seed)) for n in (2, 3)
            )
            outcome = {"status": "finished", "solved_step": None}
        facts = {"task": "order", "length": lag, "checksum": None, "metric": "accuracy", "baseline": 0.25, "params": 1}
        scores = {"valid_score": valid, "test_score": test if job.test else None, "curve": []}
        return Record(settings=used, train_seconds=0, compile_seconds=0, steps=500, **facts, **scores, **outcome)

    capacity, local = 100, False  # it serves as the pool of workers too

    def submit(self, run, _):
        future = Future()
        future.set_result(Finished(self.record(run.__self__), {}, {"machine": ""}))
        return future

    def results(self, rows):
        task = (
            {"lengths": LAGS, "search": {"learning_rate": [0.01, 0.02]}}
            if self.has_lag
            else {"solved_at": 0, "trials": 1}
        )
        study = {
            "architectures": [{"arch": "rnn", "hidden": 4 + n, "label": chr(65 + n)} for n in range(self.columns)],
            "tasks": [{"task": "order", "label": str(row), "steps": 1000 + row} | task for row in rows],
        }
        study = load_study(study | self.keys | ({"ladder": "climb"} if self.has_lag else {}))
        stored = {}

        def save(_, key, finished):
            stored[key] = StoredRun(key=key, machine=finished.machine, record=finished.record)

        with mock.patch.multiple(RunStore, save=save, read=lambda _, key: stored[key], load=lambda *_: None):
            runner = Runner(study, plan(study), Path("nowhere"), on_scores=lambda _: None)
            runner.score(self)
            return runner.results()


def rates(world, rows):
    """The shares of rows with a bold entry and with any clear difference; and of intervals that hold the truth."""
    found = {key: [] for key in ("winner", "any clear", "A wins", "covered", "gap covered", "runs")}
    for first in range(0, rows, 20):
        results = world.results(range(first, min(rows, first + 20)))
        differences, horizons = difference_table(results), horizon_table(results)

        def truth(row, label):
            value = world.truth(int(row), ord(label) - 65)
            return math.exp(value) if world.has_lag else value

        for task in results.tasks:
            winners, finals = compare(results, task).winners, results.finals(task)
            found["winner"].append(bool(winners))
            found["A wins"].append("A" in winners if results.reference else winners == ["A"])
            found["any clear"].append(differences.loc[differences["task"] == task.task, "clear"].any())
            found["runs"] += [runs["seed"].nunique() for runs in finals.values()]
            for label, runs in {} if world.has_lag else finals.items():
                low, high = score_sample(runs, task).interval()
                found["covered"].append(low <= truth(task.task, label) <= high)
        found["covered"] += [h.low <= truth(h.task, h.label) <= h.high for h in horizons.itertuples()]
        found["gap covered"] += [
            d.low <= truth(d.task, d.label) - truth(d.task, d.reference) <= d.high for d in differences.itertuples()
        ]
    return {key: float(np.mean(own)) for key, own in found.items()}


WORLDS = {
    "2 equal scores": World(2),
    "2 equal scores, seeds = 3": World(2, keys={"seeds": 3}),
    "4 equal scores, seeds = 10": World(4, keys={"seeds": 10}),
    "13 equal scores, with a reference": World(13, keys={"reference": "B"}),
    "2 equal horizons": World(2, has_lag=True),
    "4 equal horizons, seeds = 5": World(4, has_lag=True, keys={"seeds": 5}),
    "13 equal horizons": World(13, has_lag=True),
    "one of 13 has ten times the horizon": World(13, has_lag=True, gap=10),
    "one of 2 is 2 deviations ahead of the reference": World(2, gap=2, keys={"reference": "B"}),
    "one of 13 is 2 deviations ahead of the reference": World(13, gap=2, keys={"reference": "B"}),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or WORLDS:
        found = rates(WORLDS[name], rows=100 if WORLDS[name].columns > 4 else 500)
        print(name, *(f"{key} {value:.3f}" for key, value in found.items()), sep=" | ", flush=True)
