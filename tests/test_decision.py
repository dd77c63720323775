"""From a user's data to a verdict and a model."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import command
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import seqlab
from seqlab.errors import InputError
from seqlab.reports.statistics import Comparison, Sample
from seqlab.run.in_memory import as_files
from seqlab.settings.resolve import complete

QUICK = {"trials": 1, "seeds": 2, "speed_lengths": [], "workers": 1}
RNG = np.random.default_rng(0)


def reviews(count):
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(40)]
    labels = rng.integers(0, 3, count)
    texts = [
        " ".join(rng.choice(words, 6, p=np.where(np.arange(40) % 3 == label, 5, 1) / (96 if label == 0 else 92)))
        for label in labels
    ]
    return pd.DataFrame({"text": texts, "label": np.array(["<b>", "=1+1", "c_d"])[labels]})


def test_the_linear_baseline_is_scikit_learns_logistic_regression_on_tfidf():
    with as_files({"arch": "linear", "data": reviews(400)}) as given:
        learner = complete(given).learner()
    next(learner.model.fits(learner.task.read("train")))
    (train, labels), (test, _) = (zip(*learner.task.examples[split]) for split in ("train", "test"))
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    expected = (
        LogisticRegression().fit(vectoriser.fit_transform(train), labels).predict_proba(vectoriser.transform(test))
    )
    assert np.abs(learner.model.probabilities(learner.task.batch("test", np.arange(len(test)))) - expected).max() < 0.02


def test_the_kept_model_gives_the_reports_score_and_any_row_can_be_trained_again(tmp_path):
    frame, out = reviews(400), tmp_path / "out"
    parts = {"data": frame[:300], "test_data": frame[300:]}
    runs = seqlab.compare(out=out, architectures=["gru", "linear", "majority"], steps=30, **parts, **QUICK)
    kept, model = json.loads((out / "study.json").read_bytes())["kept"], seqlab.load(out / "best.safetensors")
    assert kept["label"] == runs.groupby("label")["valid_score"].mean().idxmax()
    right = np.mean([answer["label"] for answer in model.predict(frame[300:])] == frame["label"][300:])
    assert right == kept["test_score"] == runs.set_index(["label", "seed"])["test_score"][kept["label"], kept["seed"]]
    page = (out / "report.html").read_text("utf-8")
    assert (
        page.index("The decision") < page.index("simple alternative") < page.index("worst mistakes")
        and "<b>" not in page
    )
    assert sum(count for _, _, count in kept["confusions"]) == 100

    for row in (2, 3):
        again = seqlab.train_again(out, row, **parts)
        assert (again.test_score, again.train_loss) == tuple(runs.loc[row - 1, ["test_score", "train_loss"]])
    with pytest.raises(InputError, match="give it again as data"):
        seqlab.train_again(out, 1)
    with pytest.raises(InputError, match="checksum differs"):
        seqlab.train_again(out, 1, data=frame[:299], test_data=frame[300:])


def test_a_row_with_a_cell_of_ones_own_is_trained_again_from_elsewhere(no_figures, tmp_path):
    cell = "from seqlab.arch import *\nclass Mine(MatrixCell):\n    gates = {'k': KEYS, 'v': VALUES}\n"
    cell += "    def step(self, z, before):\n        S = before.S + outer(z.k, z.v)\n"
    cell += "        return Named(h=read(S, z.k), S=S)\n"
    (tmp_path / "cell.py").write_text(cell)
    study = 'architectures = [{ arch = "blocks", mixers = ["cell.py:Mine", "attention"] }]\ntasks = ["cycle"]\n'
    (tmp_path / "s.toml").write_text(
        study + "seeds = 1\ntrials = 1\nsteps = 5\nparams = 2000\nlongest_test = 50\nspeed_lengths = []"
    )
    assert command("compare", "s.toml", "--arch", "cell.py:Mine", "--workers", 1, cwd=tmp_path).returncode == 0
    for row in (1, 2):
        assert "exactly that of row" in command("train", "--again", "s", "--row", row, cwd=tmp_path / "results").stderr


def test_a_network_wins_on_a_nonlinear_series_and_its_intervals_hold(tmp_path):
    x = [0.3]
    for noise in RNG.normal(0, 0.003, 3000):
        x.append(3.8 * x[-1] * (1 - x[-1]) + noise)
    frame = pd.DataFrame({"x": x}, pd.date_range("2022-01-01", periods=len(x), freq="h"))
    seqlab.compare(
        data=frame,
        out=tmp_path,
        architectures=["gru", "linear", "seasonal"],
        horizon=2,
        length=4,
        steps=500,
        **QUICK | {"seeds": 3},
    )
    assert "GRU is clearly better than the simple alternative, Linear" in (tmp_path / "report.md").read_text("utf-8")
    model, inside = seqlab.load(tmp_path / "best.safetensors"), []
    for stop in range(2700, 2999):
        for answer, (time, actual) in zip(
            model.predict(frame[stop - 9 : stop]), frame["x"][stop : stop + 2].items(), strict=True
        ):
            inside.append(answer["x_low"] < actual < answer["x_high"])
            assert answer["date"] == str(time)
    assert 0.83 < np.mean(inside) < 0.96


def test_the_seasonal_baseline_finds_the_season_and_repeats_it(tmp_path):
    x = np.tile(RNG.normal(size=12), 30) + RNG.normal(0, 0.01, 360)
    assert seqlab.train("seasonal", data=x, horizon=15, save=tmp_path / "model").settings.season == 12
    answers = seqlab.load(tmp_path / "model").predict(x)
    assert [answer["column 1"] for answer in answers] == pytest.approx([*x[-12:], *x[-12:-9]], abs=1e-5)
    assert seqlab.explain(tmp_path / "model", x).right == f"{x[-1]:.4g}"


def test_sequences_of_unequal_lengths_are_classified_and_explained(tmp_path):
    y = np.arange(120) % 3
    X = [np.c_[np.linspace(0, label - 1, 8 + n % 5), RNG.normal(size=8 + n % 5)] for n, label in enumerate(y)]
    for arch, settings in (("linear", {}), ("gru", {"steps": 100, "hidden": 8})):
        seqlab.train(arch, data=(X, y), save=tmp_path / arch, **settings)
        assert [int(answer["label"]) for answer in seqlab.load(tmp_path / arch).predict(X)] == y.tolist()
        explained = seqlab.explain(tmp_path / arch, X[2], right="2")
        assert explained.answer == "2" and "right answer is '2'" in explained.document().lead


@pytest.mark.parametrize(("arch", "settings"), [("linear", {}), ("ffnn", {"steps": 60})])
def test_a_model_without_steps_is_explained_by_hiding_each_word(tmp_path, arch, settings):
    rows = (f"film {n % 7} was {['dull', 'fine'][n % 2]} take {n},{['bad', 'good'][n % 2]}" for n in range(80))
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *rows]))
    seqlab.train(arch, data=tmp_path / "a.csv", save=tmp_path / "model", **settings)
    assert seqlab.explain(tmp_path / "model", "film 3 was fine").influence.argmax() == 3
    said = command("explain", "model", "--data", "a.csv", "--row", 2, cwd=tmp_path).stdout
    assert "answer was 'good'. The right answer is 'good'" in said


def test_standard_input_is_a_file():
    arguments = [sys.executable, "-m", "seqlab", "inspect", "-", "--json"]
    done = subprocess.run(arguments, input=reviews(50).to_csv(index=False), capture_output=True, text=True)
    assert json.loads(done.stdout)["examples"] == 50


def test_the_test_sets_luck_is_seldom_called_a_win():
    """Two models are equally good, and their seeds agree, but each is right on different examples."""
    wins = {"seeds alone": 0, "with the test set": 0}
    for right in RNG.random((400, 2, 50, 4)) < 0.8:
        blocks = dict(zip("ab", right.mean(axis=2)))
        seeds = {label: own.mean() + RNG.normal(0, 0.003, 3) for label, own in blocks.items()}
        for name, given in zip(wins, ({}, blocks)):
            wins[name] += bool(
                Comparison(
                    {k: Sample(own, resolution=1 / 200, blocks=given.get(k)) for k, own in seeds.items()}
                ).winners
            )
    assert wins["seeds alone"] > 200 and wins["with the test set"] < 32
