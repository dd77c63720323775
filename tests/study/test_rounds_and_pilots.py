import shutil

import pandas as pd
import pytest

import seqlab
from seqlab.study.file import load_study
from seqlab.study.job import Job
from seqlab.study.plan import plan

TWINS = [{"arch": "gru", "label": "A"}, {"arch": "gru", "label": "B", "hidden": 5}]
SMALL = {"hidden": 4, "steps": 20, "length": 8, "speed_lengths": []}
CELL = """
from gains import GAIN
from seqlab.arch import Cell, Named, tanh

class Mine(Cell):
    input_gates = state_gates = ("a",)

    def step(self, z, before):
        return Named(h=GAIN * tanh(z.a))
"""


def test_open_questions_get_more_seeds_and_the_same_ones_the_next_time(no_figures, tmp_path):
    study = {"architectures": TWINS, "tasks": ["pydoc"], "rounds": 2, "first_seed": 11, "trials": 1} | SMALL
    runs = seqlab.compare(study, tmp_path, workers=1)
    assert runs.query("label == 'A'")[["seed", "round"]].to_numpy().tolist() == [[11 + n, 1 + n // 3] for n in range(6)]
    assert runs["valid_at_0.5"].notna().all()
    assert seqlab.compare(study, tmp_path, workers=1).equals(runs)
    assert len(seqlab.compare(study, tmp_path, workers=1, extra=0.5)) == 6
    assert set(seqlab.compare(study, tmp_path, workers=1, seeds=2)["seed"]) == {11, 12}
    assert seqlab.train_again(tmp_path, 1).test_score == runs["test_score"][0]


def test_other_seeds_are_tuned_with_other_seeds():
    study = {"architectures": ["gru"], "tasks": ["order"]}
    first, second = (load_study(study | {"seeds": seeds}) for seeds in ([1, 2], [3, 4]))
    assert not {*first.tuning_seeds(1)} & {*second.tuning_seeds(3), 1, 2, 3, 4}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": "gru"}, r"label of a column \(A or B\)"),
        ({"seeds": 3, "rounds": 2}, "is exact"),
        ({"seeds": [1], "first_seed": 2}, "first_seed would do nothing"),
        ({"seeds": [-1]}, "at least 0"),
    ],
)
def test_keys_that_cannot_hold_are_refused(keys, message):
    with pytest.raises(seqlab.InputError, match=message):
        plan(load_study({"architectures": TWINS, "tasks": ["order"]} | keys))


def test_a_pilots_runs_read_no_test_data(monkeypatch):
    (entry,) = plan(load_study({"architectures": ["gru"], "tasks": ["pydoc"]} | SMALL))
    task, splits = entry.first.load_task(), set()
    read = type(task).read
    monkeypatch.setattr(type(task), "read", lambda task, split: splits.add(split) or read(task, split))
    record = Job(entry.first, scored=True, pilot=True).run().record
    assert record.test_score is None and splits == {"valid"}
    assert record.baseline == task.baseline_on_validation != task.baseline


def test_the_full_run_reuses_a_pilots_tuning(no_figures, tmp_path):
    study = {"architectures": TWINS, "tasks": ["pydoc"], "seeds": 2, "trials": 2, "reference": "A"} | SMALL
    pilot = seqlab.compare(study, tmp_path, workers=1, pilot=True)
    assert pilot["test_score"].isna().all() and "read no test data" in (tmp_path / "report.md").read_text("utf-8")
    means = pilot.groupby("label")["valid_score"].mean()
    assert pd.read_csv(tmp_path / "differences.csv")["difference"][0] == pytest.approx(means["B"] - means["A"])
    trials = (tmp_path / "tuning.csv").read_bytes()
    full = seqlab.compare(study, tmp_path, workers=1)
    assert full["test_score"].notna().all() and (tmp_path / "tuning.csv").read_bytes() == trials


def test_a_folder_holds_what_it_takes_to_run_it_again(no_figures, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "cell.py").write_text(CELL)
    (project / "gains.py").write_text("GAIN = 0.9")
    tasks = "[{ task = 'adding', steps = 5, solved_at = 0, published = [{ label = 'Mine', score = 1 }] }]"
    (project / "mine.toml").write_text(f"architectures = ['cell.py:Mine']\ntasks = {tasks}\nseeds = 1\ntrials = 1")
    runs = seqlab.compare(project / "mine.toml", tmp_path / "out", arch="gru", workers=1, **SMALL)
    shutil.rmtree(project)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    again = seqlab.compare(moved / "source" / "study.toml", tmp_path / "again", workers=1)
    assert again["test_score"].tolist() == runs["test_score"].tolist() and set(again["steps"]) == {20}
    (moved / "source" / "cell.py").write_text("raise SystemExit('it was run')")
    assert len(seqlab.report(moved)) == 2


def test_a_sweep_of_sizes_is_drawn_against_flops(tmp_path):
    sizes = {"sweep": {"hidden": [2, 3, 4, 6, 8]}, "tokens_per_parameter": 2, "embedding": 4}
    study = {"architectures": ["rnn"], "tasks": ["pydoc"], "seeds": 1, "trials": 1, "speed_lengths": []} | sizes
    runs = seqlab.compare(study, tmp_path, workers=1, batch=2, length=8)
    assert (runs["steps"] == (2 * runs["params"] / 16).round()).all()
    vocabulary = (runs["params"] - runs["hidden"] * (runs["hidden"] + 5)) / (runs["hidden"] + 5)
    assert runs["flops"].tolist() == (6 * (runs["params"] - 4 * vocabulary + runs["hidden"]) * runs["tokens"]).tolist()
    assert (tmp_path / "figures" / "score-against-flops.pdf").exists() and (
        tmp_path / "tables" / "scaling-1.tex"
    ).exists()
