"""Untidy files are read as they were meant, or refused with the cause. They are in untidy/."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import seqlab
from seqlab.datasets.metrics.spans import spans
from seqlab.datasets.metrics.summaries import rouge
from seqlab.errors import InputError
from seqlab.settings.task_loading import find_task, load_task

UNTIDY = Path(__file__).with_name("untidy")


@pytest.mark.parametrize(
    ("name", "settings", "facts"),
    [
        ("missing-days.csv", {}, {"examples": 200, "missing": 54}),
        ("blank-cells.csv", {}, {"examples": 120, "missing": 6}),
        ("one-column.csv", {}, {"examples": 100, "missing": 2}),
        ("three-shops.csv", {}, {"examples": 180, "series": 3, "missing": 0}),
        ("three-shops-no-dates.csv", {}, {"examples": 180, "series": 3}),
        ("periods.csv", {}, {"kind": "forecasting", "examples": 36}),
        ("gestures.csv", {}, {"kind": "sequences", "examples": 60, "tokens": 720}),
        (
            "single-quotes.csv",
            {"separator": "semicolon", "quote": "single"},
            {"kind": "classification", "examples": 80},
        ),
        ("two-texts.csv", {"ignore": "title"}, {"tokens": 80 * 10}),
        ("two-texts.csv", {"columns": ["title", "label"]}, {"tokens": 80 * 3}),
    ],
)
def test_a_file_is_read_as_it_was_meant(name, settings, facts):
    found = seqlab.inspect(UNTIDY / name, **settings)
    assert {key: found[key] for key in facts} == facts and set(found["labels"]) <= {
        "pos",
        "neg",
        "raise",
        "lower",
        "wave",
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("zero-for-o.conll", "line 39: the tag '0'"),
        ("single-quotes.csv", "semicolons or by commas.*--set separator=semicolon"),
        ("stray-byte.csv", "line 2: .*--set encoding="),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(name, message):
    with pytest.raises(InputError, match=message):
        seqlab.inspect(UNTIDY / name)


@pytest.mark.parametrize(("encoding", "label"), [("shift_jis", "良い"), ("cp1252", "négatif"), ("cp1251", "плохо")])
def test_another_encoding_is_read_only_when_it_is_named(tmp_path, encoding, label):
    (path := tmp_path / "a.csv").write_text(
        "text,label\n" + "".join(f"a film of {n},{[label, 'x'][n % 2]}\n" for n in range(20)), encoding
    )
    with pytest.raises(InputError, match="line 2"):
        seqlab.inspect(path)
    assert label in seqlab.inspect(path, encoding=encoding)["labels"]


def test_bmes_is_scored_by_spans():
    assert load_task(find_task({"data": UNTIDY / "bmes.conll"})).metric.name == "f1"
    assert spans(["B-A", "M-A", "E-A", "S-A", "O"]) == {(0, 3, "A"), (3, 4, "A")}


def test_rouge_works_in_any_script_and_is_as_published_in_english():
    from rouge_score.rouge_scorer import RougeScorer

    for text, other in (("поезд сад окно", "море река"), ("今日は晴れ", "雨だ"), ("किताब अच्छी है", "पानी ठंडा")):
        assert set(rouge([text], [[text]]).values()) == {1} and set(rouge([text], [[other]]).values()) == {0}
    written, right = "The cats' well-known 3.5 games, running_fast!", "A cat runs two well known games (3 of 5)."
    expected = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True).score(right, written)
    assert rouge([written], [[right]]) == {name: score.fmeasure for name, score in expected.items()}


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    seqlab.train(
        "gru",
        data=UNTIDY / "two-texts.csv",
        text_column="1",
        steps=40,
        hidden=8,
        embedding=8,
        dropout=0,
        learning_rate=0.05,
        save=path,
    )
    return path


def test_a_classifier_reads_the_column_that_it_learnt_from(classifier):
    frame, model = pd.read_csv(UNTIDY / "two-texts.csv"), seqlab.load(classifier)
    shown = json.loads(command("predict", classifier, "--data", UNTIDY / "two-texts.csv", "--json").stdout)[
        "predictions"
    ]
    for answers in (
        shown,
        model.predict(frame),
        model.predict(frame[["body", "title"]]),
        model.predict(frame["title"]),
    ):
        assert [answer["label"] for answer in answers] == list(frame["label"])
    assert sum(shown[0]["probabilities"].values()) == pytest.approx(1) and list(shown[0]["probabilities"]) == [
        "neg",
        "pos",
    ]
    with pytest.raises(InputError, match="learnt from the column 'title'"):
        model.predict(frame.rename(columns={"title": "heading"}))


@pytest.mark.parametrize("given", [[None], ["fine", 3], [float("nan")], None, b"fine", np.ones((2, 2))])
def test_what_is_no_text_is_refused(classifier, given):
    with pytest.raises(InputError, match="text"):
        seqlab.load(classifier).predict(given)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "damage",
    [
        lambda header, weights: weights["head.W"].fill(np.nan),
        lambda header, weights: weights.pop("head.b"),
        lambda header, weights: header["interface"].pop("outputs"),
        lambda header, weights: header["architecture"].update(hidden="many"),
        lambda header, weights: header["architecture"].update(hidden=None),
        lambda header, weights: header["codec"]["labels"].pop(),
        lambda header, weights: header["codec"].update(tokeniser="other"),
        lambda header, weights: header.update(codec=[1]),
    ],
)
def test_a_damaged_model_is_refused(classifier, tmp_path, damage, version):
    with safe_open(classifier, "np") as file:
        metadata, weights = file.metadata(), load_file(classifier)
    header = json.loads(metadata["seqlab"]) | {"format": version}
    damage(header, weights)
    save_file(weights, tmp_path / "damaged", metadata | {"seqlab": json.dumps(header)})
    with pytest.raises(InputError, match=r"damaged|lack"):
        seqlab.load(tmp_path / "damaged").predict("a film")


def test_a_forecaster_reads_columns_by_name(tmp_path):
    seqlab.train("linear", data=UNTIDY / "blank-cells.csv", horizon=3, save=tmp_path / "model")
    frame, model = pd.read_csv(UNTIDY / "blank-cells.csv"), seqlab.load(tmp_path / "model")
    answers = model.predict(frame)
    assert answers == model.predict(frame[["south", "day", "north"]]) == model.predict(UNTIDY / "blank-cells.csv")
    assert [answer["day"] for answer in answers] == ["2022-06-29", "2022-06-30", "2022-07-01"]
    with pytest.raises(InputError, match="lacks the column 'north'"):
        model.predict(frame.rename(columns={"north": "east"}))
