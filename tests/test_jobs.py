"""Every kind of job from a user's file: training, saving, and using the model."""

import json
import random

import numpy as np
import pytest
from helpers import assert_close, build, command, finite_differences

import seqlab
from seqlab.datasets.readers.vectors import read_vectors
from seqlab.errors import InputError
from seqlab.settings.resolve import complete, resolve
from seqlab.settings.task_loading import find_task, load_task

FILLER = ["the", "film", "was", "a", "bit", "rather"]
BAG = {"hidden": 16, "steps": 200, "dropout": 0, "learning_rate": 0.02}
SMALL = BAG | {"embedding": 16}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), random.Random(0)
    fill = [" ".join(rng.choices(FILLER, k=rng.randint(1, 6))) for _ in range(600)]
    reviews = [f"{fill[n]} {word} {fill[-n]},{word[0]}" for n, word in enumerate(rng.choices(["good", "bad"], k=300))]
    (folder / "reviews.csv").write_text("\n".join(["text,label", *reviews]))
    # The word after a city says which kind it is.
    ends = rng.choices([("from", "departs"), ("to", "arrives")], k=300)
    trips = [
        "".join(f"{word} O\n" for word in fill[n].split()) + f"paris B-{tag}\n{cue} O\n"
        for n, (tag, cue) in enumerate(ends)
    ]
    (folder / "trips.conll").write_text("\n".join(trips))
    pairs = [f"{fill[n]} name{n} {fill[-n]}\thello name{n}{' again' * (len(fill[n]) > 15)}\n" for n in range(400)]
    (folder / "pairs.tsv").write_text("".join(pairs))
    (folder / "wave.csv").write_text("\n".join(["level", *map(str, 100 + 10 * np.sin(np.arange(300) / 2))]))
    (folder / "rhyme.txt").write_text("".join(f"{words} one two three\n" for words in fill))
    return folder


@pytest.mark.parametrize(
    ("arch", "file", "settings"),
    [
        ("ffnn", "reviews.csv", {}),
        ("ffnn", "reviews.csv", {"layers": 1, "bag": "counts"}),
        ("rnn-lu", "trips.conll", {}),
        ("hlbl", "rhyme.txt", {"unit": "word", "classes": 4, "window": 2}),
        ("gru", "rhyme.txt", {"unit": "word", "tied": True}),
        ("rnn", "wave.csv", {}),
        ("transformer", "wave.csv", {"positions": "sinusoidal", "layers": 2}),
        ("transformer", "trips.conll", {"hidden": 5, "heads": 2}),
        ("transformer", "rhyme.txt", {"heads": 1}),
        ("dts-rnn", "reviews.csv", {"readout": "last"}),
        ("dots-rnn", "trips.conll", {"hidden": 8}),
        ("tcn", "wave.csv", {"kernel": 2}),
        ("tcn", "trips.conll", {"layers": 2, "embedding": 3}),
        ("tcn", "pairs.tsv", {"layers": 1}),
        ("seq2seq", "pairs.tsv", {}),
        ("lstm", "pairs.tsv", {}),
        ("mingru", "pairs.tsv", {"pointer": True}),
        ("transformer", "pairs.tsv", {"pointer": True}),
    ],
)
def test_gradients_match_finite_differences_on_both_back_ends(files, arch, file, settings):
    small = {"arch": arch, "data": files / file, "hidden": 3, "embedding": 2, "batch": 2, "length": 3}
    settings = resolve([small, settings], alone=True)
    task = settings.load_task()
    batch = next(task.train_batches(2, 0))
    reference, fast = (build(settings, name) for name in ("numpy", "cpu"))
    for model in (reference, fast):
        model.parameters.values += 0.01  # off ReLU's corner
        model.parameters.gradients.fill(7)  # whatever the last step left must be overwritten
        model.learn(batch)
    for name, parameter in reference.named_parameters().items():
        gradient = parameter.gradient.copy()
        assert_close(fast.named_parameters()[name].gradient, gradient, 1e-4)
        assert_close(gradient, finite_differences(lambda: reference.learn(batch), parameter.value), 1e-6)
        reference.learn(batch)


@pytest.mark.parametrize("arch", ["ffnn", "lstm"])
def test_a_saved_classifier_labels_new_text_in_any_company(files, tmp_path, arch):
    record = seqlab.train(arch, data=files / "reviews.csv", save=tmp_path / "model", **BAG)
    assert record.test_score == record.other_scores["macro_f1"] == 1
    model, texts = seqlab.load(tmp_path / "model"), ["The film was GOOD!", "a bit bad, rather bad, the film was", ""]
    answers = model.predict(texts)
    assert [answer["label"] for answer in answers[:2]] == ["g", "b"]
    assert [model.predict(text)[0]["probability"] for text in texts] == pytest.approx(
        [a["probability"] for a in answers]
    )
    assert str(files).encode() not in (tmp_path / "model").read_bytes()


def test_only_a_tagger_that_sees_ahead_can_use_the_next_word(files, tmp_path):
    assert seqlab.train("rnn", data=files / "trips.conll", **SMALL).test_score < 0.8
    assert seqlab.train("rnn-lu", data=files / "trips.conll", save=tmp_path / "model", **SMALL).test_score == 1
    answers = seqlab.load(tmp_path / "model").predict(["a Paris arrives.", "", ["the", "paris", "departs"]])
    assert [answer["tags"] for answer in answers] == [["O", "B-to", "O", "O"], [], ["O", "B-from", "O"]]


@pytest.mark.parametrize(
    ("arch", "settings"), [("kn5", {}), ("hlbl", SMALL | {"classes": 4}), ("lstm", SMALL | {"tied": True})]
)
def test_a_saved_language_model_scores_and_writes_text(files, tmp_path, arch, settings):
    record = seqlab.train(arch, data=files / "rhyme.txt", unit="word", save=tmp_path / "model", **settings)
    model, task = seqlab.load(tmp_path / "model"), load_task(find_task(record.settings.model_dump()))
    (scored,) = model.predict(task.codec.decode(task.corpus.parts["test"]))
    assert scored["perplexity"] == pytest.approx(record.test_score, rel=1e-5)
    batch = next(task.read("test"))
    p = model.model.probabilities(batch)
    assert np.allclose(p.sum(axis=1), 1) and np.allclose(
        -np.log(p[range(len(p)), batch.targets]), model.model.evaluate(batch)[0], atol=1e-5
    )
    assert model.sample("the film one", 3, temperature=0) == "the film one two three\n"
    assert model.sample(tokens=30, seed=1) == model.sample(tokens=30, seed=1) != model.sample(tokens=30, seed=2)


def test_a_forecaster_beats_the_last_value_and_answers_in_the_series_units(files, tmp_path):
    record = seqlab.train("gru", data=files / "wave.csv", steps=200, save=tmp_path / "model")
    assert record.test_score < 0.05 * record.baseline
    (answer,) = json.loads(command("predict", tmp_path / "model", "--data", files / "wave.csv", "--json").stdout)[
        "predictions"
    ]
    assert answer["level"] == pytest.approx(100 + 10 * np.sin(150), abs=0.5)


def test_a_tagger_starts_from_a_language_models_embeddings_or_their_export(files, tmp_path):
    seqlab.train("rnn", data=files / "rhyme.txt", unit="word", save=tmp_path / "model", **SMALL | {"embedding": 5})
    assert command("embeddings", tmp_path / "model", tmp_path / "vectors.txt").returncode == 0
    film = seqlab.load(tmp_path / "model").embeddings()["film"]
    assert np.array_equal(read_vectors(tmp_path / "vectors.txt", {"film"})["film"].astype(np.float32), film)
    for source in ("model", "vectors.txt"):
        settings = complete({"arch": "rnn-lu", "data": files / "trips.conll", "vectors": tmp_path / source})
        task = settings.load_task()
        assert np.array_equal(build(settings, "cpu").encoder.E.value[task.codec.tokens.index("film")], film)


def test_only_a_pointer_writes_words_that_training_never_had(files, tmp_path):
    plain = seqlab.train("attention", data=files / "pairs.tsv", **SMALL)
    pointer = seqlab.train("pointer", data=files / "pairs.tsv", save=tmp_path / "model", **SMALL)
    assert (plain.other_scores["unseen_copied"], pointer.other_scores["unseen_copied"]) == (0, 1)
    assert "<unk>" not in plain.alignment[1]
    for beam in (1, 3):
        answers = seqlab.load(tmp_path / "model", beam=beam).predict(
            ["the Zanzibar was", "", "a quux the film was a bit"]
        )
        assert [answers[0]["text"], answers[2]["text"]] == ["hello zanzibar", "hello quux"]


@pytest.mark.parametrize("name", ["reviews.csv", "trips.conll", "pairs.tsv"])
def test_a_new_model_starts_from_the_classes_frequencies(files, name):
    settings = complete({"arch": "gru", "data": files / name, "hidden": 4})
    task = settings.load_task()
    targets = np.concatenate([batch.targets for batch in task.read("train")])
    if task.needs_decoder:  # each ends with token 0, and a word outside the vocabulary is token 1
        targets = np.concatenate([[*np.where(ids < task.outputs, ids, 1), 0] for ids in targets])
    counts = np.bincount(targets, minlength=task.outputs) + 1
    head = build(settings, "numpy").head
    assert_close(head.probabilities(np.zeros((1, len(head.dense.weights))))[0], counts / counts.sum(), 1e-9)


def test_users_own_splits_are_used_as_they_are(files, tmp_path):
    (tmp_path / "test.csv").write_text("text,label\nthe film was good,g\nthe film was bad,g\na new kind of thing,new\n")
    record = seqlab.train("ffnn", data=files / "reviews.csv", test_data=tmp_path / "test.csv", **BAG)
    assert record.test_score == pytest.approx(1 / 3)


def test_saving_and_loading_leave_other_files_alone(files):
    before = (files / "wave.csv").read_bytes()
    with pytest.raises(FileExistsError, match="left alone"):
        seqlab.train("gru", data=files / "wave.csv", save=files / "wave.csv")
    with pytest.raises(InputError, match="not a model that seqlab saved"):
        seqlab.load(files / "wave.csv")
    assert (files / "wave.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("file", "baseline"),
    [
        ("reviews.csv", "majority"),
        ("trips.conll", "hmm"),
        ("rhyme.txt", "kn5"),
        ("wave.csv", "gru"),
        ("pairs.tsv", "pointer"),
    ],
)
def test_compare_takes_any_kind_of_file(no_figures, files, tmp_path, file, baseline):
    results = seqlab.compare(data=files / file, out=tmp_path, steps=5, seeds=1, trials=1)
    assert baseline in set(results["arch"]) and set(results["status"]) == {"finished"}
    assert file in (tmp_path / "report.html").read_text()


def test_a_mixture_is_no_worse_than_its_members_and_stands_beside_published_figures(files, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        architectures = ["kn5", "rnn"]
        mixtures = [{{ of = ["RNN", "RNN", "KN5"], label = "all" }}]
        seeds = 1
        trials = 1
        speed_lengths = []
        [[tasks]]
        data = '{files / "rhyme.txt"}'
        steps = 3
        published = [{{ label = "KN5", score = 9 }}, {{ label = "RNN", score = 8 }}, {{ label = "Other", score = 7.5 }}]
    """)
    results = seqlab.compare(tmp_path / "study.toml", out=tmp_path / "out").set_index("label")
    assert results["valid_score"]["all"] <= results["valid_score"].min() + 1e-4 and results["steps"]["all"] == 6
    assert len(list((tmp_path / "out").glob("runs/*.safetensors"))) == 3
    report = (tmp_path / "out" / "report.md").read_text()
    assert "here KN5 beats RNN" in report and "| Other | – | 7.5 |" in report
