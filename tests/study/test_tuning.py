"""The searches, against made-up learners whose best settings are known; and against a grid, on real ones."""

import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unseen_cells import RGLRU, Anonymous, CoRNN

import seqlab
from seqlab.arch import cells
from seqlab.run.record import Record
from seqlab.study.file import load_study
from seqlab.study.plan import plan
from seqlab.study.tuning import tune

pytestmark = pytest.mark.usefixtures("no_figures")

BLANK = {"task": "", "length": 1, "checksum": None, "status": "finished", "metric": "", "baseline": 0, "params": 1}
BLANK |= {"test_score": None, "train_seconds": 0, "compile_seconds": 0, "curve": [], "train_loss": 1}


def search(task, outcome, **study):
    """`outcome(init, rate, steps)` gives the steps taken and the score."""
    (entry,) = plan(
        load_study({"architectures": ["lstm"], "tasks": [task], "steps": 1000, "optimiser": "adam", **study})
    )
    tuning, jobs_done = tune(entry.lags[0], []), []
    try:
        jobs = next(tuning)
        while True:
            records = []
            for job in jobs:
                used = job.settings.used()
                steps, score = outcome(used["init"], used["learning_rate"], job.give_up_at or job.shortened_to or 1000)
                solved = steps if task == "order" and score == 1 else None
                records.append(Record(settings=used, steps=steps, valid_score=score, solved_step=solved, **BLANK))
                assert not job.test
            jobs_done += records
            jobs = tuning.send(records)
    except StopIteration as end:
        return end.value[0].used(), jobs_done


@settings(max_examples=30)
@given(st.sampled_from([1e-4, 0.001, 0.005, 0.02, 0.2]), st.sampled_from(["uniform", "identity", "chrono"]))
def test_the_best_rate_is_found_however_far_off_and_has_a_worse_one_on_each_side(best_rate, best_init):
    def outcome(init, rate, steps):
        return steps, 2 + 0.1 * abs(math.log(rate / best_rate)) + 0.05 * (init != best_init) + 20 / steps

    chosen, trials = search("pydoc", outcome)
    rates = [trial.learning_rate for trial in trials]
    assert (chosen["learning_rate"], chosen["init"]) == (best_rate, best_init) and min(rates) < best_rate < max(rates)
    assert 4000 < sum(trial.steps for trial in trials) <= 5000 and sum(trial.steps == 1000 for trial in trials) >= 3


@pytest.mark.parametrize(
    ("winner", "rates"), [("chrono", (0.002, 0.002)), ("uniform", (0.03, 0.1)), ("orthogonal", (0.004, 0.006))]
)
def test_a_long_plateau_is_not_taken_for_failure(winner, rates):
    def outcome(init, rate, steps):
        if init == winner and rates[0] <= rate <= rates[1] and steps >= 950:
            return 950, 1.0
        return steps, 0.25 + 0.01 * math.sin(1000 * rate)

    chosen, trials = search("order", outcome)
    assert chosen["init"] == winner and rates[0] <= chosen["learning_rate"] <= rates[1]
    assert sum(trial.steps for trial in trials) <= 8000


def test_once_a_trial_has_solved_the_task_the_hopeless_give_up_their_steps():
    _, trials = search(
        "order", lambda init, rate, steps: (200, 1.0) if rate == 0.01 and steps >= 200 else (steps, 0.25)
    )
    assert len(trials) > 8 and max(trial.steps for trial in trials) == 200


def test_one_seeds_lucky_solution_does_not_win():
    lucky = iter([True])

    def outcome(init, rate, steps):
        if init == "chrono" and ((rate == 0.01 and next(lucky, False)) or (rate == 0.002 and steps >= 900)):
            return 700 if rate == 0.01 else 900, 1.0
        return steps, 0.25

    assert search("order", outcome)[0]["learning_rate"] == 0.002


def test_cells_that_tuning_has_never_seen_do_as_well_as_with_a_grid_of_nine_rates(tmp_path):
    tasks = [
        {"task": "adding", "length": 20, "hidden": 16, "steps": 600},
        {"task": "pydoc", "params": 4000, "steps": 200},
    ]
    study = {"architectures": [RGLRU, CoRNN, Anonymous], "tasks": tasks, "batch": 16, "seeds": 5, "speed_lengths": []}
    tuned = seqlab.compare(study, tmp_path / "tuned")
    grid = seqlab.compare(study, tmp_path / "grid", search={"learning_rate": np.logspace(-4, -1, 9).tolist()})
    for (label, task), runs in tuned.groupby(["label", "task"]):
        rival = grid[(grid["label"] == label) & (grid["task"] == task)]
        if task == "adding":
            assert (runs["status"] == "solved").sum() >= (rival["status"] == "solved").sum() - 1, label
        else:
            assert runs["test_score"].mean() <= 1.02 * rival["test_score"].mean(), label


COMPARED = ("init", "activation", "learning_rate", "steps", "valid_score", "test_score")


@pytest.mark.parametrize("given", [{"trials": 3}, {"search": {"learning_rate": [0.003, 0.01]}}])
@pytest.mark.parametrize(("name", "file"), [("rnn", "elman"), ("deltanet", "deltanet")])
def test_a_users_copy_of_a_built_in_cell_is_tuned_and_scored_as_it_is(tmp_path, no_figures, name, file, given):
    shutil.copy(Path(cells.__file__).with_name(f"{file}.py"), mine := tmp_path / "mine.py")
    study = {"architectures": [name, str(mine)], "tasks": ["order"], "seeds": 2, "speed_lengths": []}
    seqlab.compare(study | given, tmp_path / "out", length=12, hidden=8, steps=100, batch=8, workers=1)
    for table in ("tuning", "results"):
        runs = pd.read_csv(tmp_path / "out" / f"{table}.csv").filter(["arch", *COMPARED])
        ours, theirs = (own.drop(columns="arch").to_dict("records") for _, own in runs.groupby("arch"))
        assert ours and repr(ours) == repr(theirs)


def test_every_architecture_spends_its_budget_and_gets_full_length_trials(tmp_path, no_figures):
    study = {"architectures": ["ffnn", "lstm"], "tasks": ["pydoc"], "seeds": 1, "speed_lengths": [], "trials": 4}
    seqlab.compare(study, tmp_path, hidden=4, steps=200, batch=2, length=4, workers=1)
    for _, steps in pd.read_csv(tmp_path / "tuning.csv").groupby("arch")["steps"]:
        assert (steps == 200).sum() >= 2 and 3 * 200 < steps.sum() <= 4 * 200
