"""The checks of exercises in which a student designs a cell, plans its study or exports it."""

import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import seqlab
from seqlab.arch import Cell, Named, sigmoid, tanh
from seqlab.study.file import load_study
from seqlab.study.plan import plan
from seqlab.teaching.gradient_check import require

FEWEST_SEEDS = 3
SIZE_TOLERANCE = 1.15  # the largest ratio of two counts of parameters that are called equal


class Sample(Cell):
    """The cell that a student's plan and export are tried with."""

    input_gates = state_gates = ("keep", "new")
    forget_gate = "keep"

    def step(self, z: Named, before: Named) -> Named:
        keep = sigmoid(z.keep)
        return Named(h=keep * before.h + (1 - keep) * tanh(z.new))


def require_cell(make: Any, most_gates: int) -> None:
    is_cell = isinstance(make, type) and issubclass(make, Cell)
    require(is_cell, "Pass the class itself, which must be a subclass of Cell.")
    with np.errstate(all="ignore"):
        make().kept  # noqa: B018  (which runs one step)
    gates = len(make().gates)
    require(gates <= most_gates, f"It has {gates} pre-activations, and may have {most_gates}.")


def require_solves(make: type[Cell], task: str, lag: int) -> None:
    for seed in range(3):
        if (
            seqlab.train(make, task, length=lag, hidden=16, steps=1000, learning_rate=0.02, seed=seed).status
            == "solved"
        ):
            return
    require(make().forget_gate, "It did not learn. Name its `forget_gate`, so that the gate starts out open.")
    raise AssertionError("It did not learn. Is there a way from one state to the next with no matrix and no squashing?")


def check_cell(make: Any) -> None:
    require_cell(make, most_gates=3)
    require(len(make().states) == 2, "It should have two states. Name them in `states`, with h first.")
    require_solves(make, "order", lag=100)


def check_study(study_of: Any) -> None:
    given = study_of(Sample)
    require(isinstance(given, dict), "Return the study's dictionary, and do not run it.")
    study = load_study(given)
    entries = plan(study)
    labels = {entry.label for entry in entries}
    require("Sample" in labels, "The cell that the function was given is not among the architectures.")
    require(study.reference in labels - {"Sample"}, "Give `reference` the label of the built-in model to beat.")
    require(
        len({entry.row for entry in entries}) > 1, "One task cannot show where the idea stops working. Add another."
    )
    seeds = given.get("seeds", FEWEST_SEEDS)
    require((seeds if isinstance(seeds, int) else len(seeds)) >= FEWEST_SEEDS, "So few seeds cannot show the spread.")
    for row in {entry.row for entry in entries}:
        columns = [entry.first for entry in entries if entry.row == row]
        networks = [settings for settings in columns if settings.architecture.is_network]
        sizes = [settings.architecture.empty_model(settings.load_task(), "numpy").size for settings in networks]
        require(
            max(sizes) <= SIZE_TOLERANCE * min(sizes),
            f"On {row}, the models have from {min(sizes):,} to {max(sizes):,} parameters. Give `params`, not `hidden`.",
        )
        require(len({settings.training.steps for settings in networks}) == 1, f"On {row}, one model gets more steps.")


def check_export(take_home: Any) -> None:
    records = []

    def train(*arguments: Any, **settings: Any) -> Any:
        records.append(real_train(*arguments, **settings))
        return records[-1]

    real_train = seqlab.train
    with tempfile.TemporaryDirectory() as folder, patch.object(seqlab, "train", train):
        take_home(Sample, Path(folder))
        model = Path(folder) / "exported" / "model.py"
        require(model.exists(), 'There is no model.py in folder / "exported". Export to "pytorch".')
        require("keep" in model.read_text("utf-8"), "The exported model is not made of the cell that was given.")
    is_solved = any((run.task, run.length, run.status) == ("order", 30, "solved") for run in records)
    require(is_solved, "It was exported, but had not solved order at lag 30.")
