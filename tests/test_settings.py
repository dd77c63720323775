"""Every setting, given in every way: it is used and recorded, or refused with the reason."""

import numpy as np
import pytest
from helpers import build, command
from hypothesis import given, settings
from hypothesis import strategies as st

import seqlab
from seqlab.architectures import ARCHITECTURES
from seqlab.architectures.residual import ResidualArchitecture
from seqlab.errors import InputError
from seqlab.run.loop import run
from seqlab.settings.resolve import all_settings, complete, resolve
from seqlab.study.file import load_study
from seqlab.study.plan import plan

# Two values of each. Neither is a default.
VALUES = {
    "length": (6, 9),
    "test_lengths": ([7], [8]),
    "unit": ("char", "word"),
    "horizon": (2, 3),
    "valid_data": ("other", "third"),
    "test_data": ("other", "third"),
    "split_seed": (1, 2),
    "text_column": ("1", "3"),
    "label_column": ("2", "4"),
    "header": (True, False),
    "decimal": (".", ","),
    "symbols": (2, 3),
    "solved_at": (0.0, 1e-9),
    "id_column": ("shop", "town"),
    "time_column": ("week", "month"),
    "columns": (["1", "2"], ["2", "3"]),
    "ignore": (["3"], ["4"]),
    "separator": (",", ";"),
    "quote": ('"', "none"),
    "encoding": ("utf-8", "cp1252"),
    "pairs": (2, 3),
    "tokens": (16, 32),
    "growth": (1, 2),
    "test_factor": (2, 3),
    "longest_test": (45, 350),
    "test_every": (7, 300),
    "stack_depth": (1, 3),
    "key_size": (3, 5),
    "convolution": (2, 3),
    "output_gate": ("silu", "sigmoid"),
    "widening": (0, 1),
    "negative_eigenvalues": (True, False),
    "restart_every": (4, 7),
    "reflections": (1, 3),
    "block_norm": ("layer", "rms"),
    "feed_forward": ("relu", "swiglu"),
    "biases": (True, False),
    "state": (300, 700),
    "expansion": (1, 3),
    "norm": ("group", "none"),
    "rank": (1, 2),
    "weight_norm": (True, False),
    "mixers": (["lstm"], ["convolution"]),
    "season": (2, 3),
    "hidden": (5, 6),
    "params": (1500, 3000),
    "init": ("uniform", "orthogonal"),
    "dropout": (0.1, 0.6),
    "embedding": (3, 5),
    "vectors": ("first.vec", "second.vec"),
    "ahead": (1, 3),
    "readout": ("last", "pooled"),
    "tied": (True, False),
    "classes": (2, 3),
    "attention": (True, False),
    "pointer": (True, False),
    "beam": (2, 4),
    "layers": (2, 3),
    "activation": ("sigmoid", "tanh"),
    "window": (2, 3),
    "bag": ("counts", "none"),
    "bidirectional": (True, False),
    "recompute_above": (0, 10**8),
    "heads": (1, 3),
    "positions": ("none", "sinusoidal"),
    "kernel": (2, 4),
    "order": (2, 3),
    "backend": ("numpy", "cpu"),
    "steps": (3, 5),
    "epochs": (1, 2),
    "batch": (3, 5),
    "optimiser": ("sgd", "adam"),
    "learning_rate": (0.0011, 0.07),
    "schedule": ("constant", "cosine"),
    "tokens_per_parameter": (0.5, 2),
    "group_column": ("more", "other"),
    "sheet": ("a", "b"),
    "warmup": (0.5, 0.9),
    "branches": ([0.4], [0.7]),
    "momentum": (0.1, 0.5),
    "clip": (0.0, 1e-7),
    "l1": (0.1, 0.4),
    "l2": (0.1, 0.4),
    "decay": (0.1, 0.4),
    "check_every": (1, 2),
}
NAMING = {"arch", "task", "data", "kind", "seed"}  # these say which run it is
WAYS = ("top", "task", "architecture", "set", "search", "sweep")
TASKS = (
    "adding",
    "copy",
    "mackey-glass",
    "reversal",
    "mqar",
    "permutations",
    "cycle",
    "text.txt",
    "labels.csv",
    "tags.conll",
    "series.csv",
    "pairs.csv",
    "shops.csv",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("settings"), ["red", "green", "blue", "grey", "pink"]
    for shift, name in enumerate(("", "other", "third")):
        rng = np.random.default_rng(shift)
        texts = [" ".join(rng.choice(words, rng.integers(2, 6))) for _ in range(60)]
        rows = "".join(f"{a},{'xy'[n % 2]},{b},{'pqr'[n % 3]}\n" for n, (a, b) in enumerate(zip(texts, texts[::-1])))
        contents = {
            "text.txt": "\n".join(texts),
            "labels.csv": "text,label,other,more\n" + rows,
            "tags.conll": "\n".join(
                "".join(f"{w} {w[0]} {w[::-1]} {len(w)}\n" for w in text.split()) for text in texts
            ),
            "series.csv": "a,b,c,d\n" + "\n".join(",".join(map(str, row)) for row in rng.normal(size=(60, 4)).round(2)),
            "shops.csv": "shop,town,week,month,sold\n"
            + "".join(f"s{n % 2},t{n % 3},{n},{200 - n},{rng.normal():.2f}\n" for n in range(120)),
            "pairs.csv": "source,target\n" + "".join(f"{text},{text[::-1]} {n}\n" for n, text in enumerate(texts)),
        }
        for file, content in contents.items():
            (folder / f"{name}{file}").write_text(content)
    for size, name in ((3, "first.vec"), (4, "second.vec")):
        (folder / name).write_text("".join(f"{word}{' 0.5' * size}\n" for word in [*words, *"regnbluypik"]))
    return folder


def task_of(folder, task):
    return {"data": str(folder / task)} if "." in task else {"task": task}


def values_of(folder, task, key):
    if key.endswith("_data"):
        return [str(folder / f"{name}{task}") for name in VALUES[key]]
    return [str(folder / name) for name in VALUES[key]] if key == "vectors" else list(VALUES[key])


def plain(value):
    return tuple(value) if isinstance(value, list) else value


def test_the_table_of_values_has_every_setting():
    assert VALUES.keys() == all_settings().keys() - NAMING


@pytest.mark.parametrize("key", VALUES)
@settings(max_examples=25)
@given(st.sampled_from(list(ARCHITECTURES)), st.sampled_from(TASKS), st.sampled_from(WAYS))
def test_a_study_uses_a_setting_in_every_run_or_refuses_it_by_name(folder, key, arch, task, way):
    row, column, values = task_of(folder, task), {"arch": arch}, values_of(folder, task, key)
    try:
        complete(row | column)
    except InputError:
        return  # the architecture is not for this kind of task
    places = {place: {key: values[0]} if place == way else {} for place in WAYS}
    varied = {way: {key: values}} if way in ("search", "sweep") else {}
    study = {"architectures": [column | places["architecture"]], "tasks": [row | places["task"]], **places["top"]}
    try:
        entries = plan(load_study(study | varied).overridden(places["set"]))
    except InputError as refusal:
        words = (key, key.split("_")[0], "column", "label", "vector", "line", "attention", "length")
        assert any(word in str(refusal) for word in words)
        return
    runs = [run for entry in entries for choices in entry.lags for run in choices.settings]
    assert {run.used()[key] for run in runs} == set(map(plain, values if varied else values[:1]))
    assert key != "learning_rate" or not any(choices.rate_is_open for entry in entries for choices in entry.lags)


@pytest.mark.parametrize("key", [key for key in VALUES if key not in ("decimal", "sheet")])
def test_a_setting_that_a_run_accepts_is_accepted_by_a_study_of_that_run(folder, key):
    def accepts(arch, task):
        try:
            return complete(task_of(folder, task) | {"arch": arch, key: values_of(folder, task, key)[0]})
        except InputError:
            return None

    arch, task = next((arch, task) for arch in ARCHITECTURES for task in TASKS if accepts(arch, task))
    row, setting = task_of(folder, task), {key: values_of(folder, task, key)[0]}
    for study in (
        load_study({"architectures": [arch], "tasks": [row], **setting}),
        load_study({"architectures": [arch], "tasks": [row | setting]}),
        load_study({"architectures": [arch], "tasks": [row]}).overridden(setting),
    ):
        assert plan(study)[0].first.used()[key] == plain(setting[key])


# These change how a result is reached, or are used only where a file or a model gives them something to decide.
SAME_RESULT = {"recompute_above", "decimal", "beam", "separator", "quote", "encoding", "ignore", "solved_at"}


@pytest.mark.parametrize("key", VALUES)
def test_a_setting_that_is_accepted_changes_the_run_and_is_recorded(folder, key):
    accepted = 0
    for n, (arch, task) in enumerate((arch, task) for arch in ARCHITECTURES for task in TASKS):
        if accepted >= 2 and (n + len(key)) % 43:  # a sample of the rest
            continue
        named, values = task_of(folder, task) | {"arch": arch}, values_of(folder, task, key)
        try:
            pair = [complete(named | {key: value}) for value in values]
        except InputError:
            continue
        accepted += 1
        small = {"hidden": 6, "steps": 3, "batch": 4, "length": 12, "embedding": 4, "layers": 2}
        small |= {"tokens": 16, "pairs": 3, "symbols": 3, "longest_test": 250, "test_every": 50}
        outcomes = [run(resolve([small, named | {key: value}], alone=True)) for value in values]
        assert [own.used()[key] for own in pair] == list(map(plain, values))
        assert [getattr(outcome.record.settings, key) for outcome in outcomes] == list(map(plain, values))
        first, second = (
            outcome.record.model_dump(
                include={"curve", "test_score", "other_scores", "branch_scores", "params", "train_loss", "checksum"}
            )
            | {name: array.tobytes() for name, array in outcome.learner.weights().items()}
            for outcome in outcomes
        )
        assert first != second or key in SAME_RESULT, (arch, task)
    assert accepted or key in ("decimal", "sheet")


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"arch": "lstm", "task": "adding", "activation": "relu"}, "activation would do nothing"),
        ({"arch": "lstm", "task": "adding", "heads": 2}, "it is a setting of .*transformer.* not of lstm"),
        ({"arch": "lstm", "task": "adding", "order": 2}, "it is a setting of kn5, not of lstm"),
        ({"arch": "lstm", "task": "adding", "symbols": 2}, "not of adding"),
        ({"arch": "lstm", "task": "mackey-glass", "horizon": 2}, "it is for a series in a data file"),
        ({"arch": "lstm", "task": "pydoc", "tied": True, "embedding": 5}, "tied weights decide that size"),
        ({"arch": "kn5", "task": "pydoc", "steps": 5}, "not trained by gradient descent"),
    ],
)
def test_train_says_why_a_setting_would_do_nothing(given, reason):
    with pytest.raises(InputError, match=reason):
        seqlab.train(**given)


def test_a_record_holds_only_the_settings_that_its_run_used():
    record = seqlab.train("lstm", "adding", steps=1, learning_rate=0.001)
    assert (record.learning_rate, record.settings.hidden, record.arch) == (0.001, 32, "lstm")
    assert not {"heads", "window", "activation", "beam", "tied", "horizon", "split_seed"} & record.row().keys()


def test_commands_that_read_a_file_refuse_what_they_cannot_use(folder, tmp_path):
    with pytest.raises(InputError, match="unit would do nothing"):
        seqlab.inspect(folder / "labels.csv", unit="word")
    seqlab.train("gru", data=folder / "series.csv", steps=1, save=tmp_path / "model")
    said = command("predict", tmp_path / "model", "--data", folder / "series.csv", "--set", "horizon=3").stderr
    assert "horizon would do nothing" in said
    with pytest.raises(InputError, match="beam would do nothing"):
        seqlab.load(tmp_path / "model", beam=3)


@pytest.mark.parametrize(
    ("key", "value", "spared"),
    [
        *((key, VALUES[key][0], ()) for key in ("convolution", "block_norm", "norm", "layers", "dropout")),
        ("biases", True, ()),
        ("widening", 3, ()),
        ("expansion", 3, ()),
        ("positions", "sinusoidal", ("linear-attention",)),  # which has them already
        ("heads", 3, ("lru",)),
        ("key_size", 6, ("lru",)),
        ("state", 2500, ("lru", "transformer")),
    ],
)
def test_a_setting_at_the_top_of_a_study_changes_every_residual_model_that_it_could(key, value, spared):
    residual = [name for name, own in ARCHITECTURES.items() if isinstance(own, ResidualArchitecture)]
    study = {"architectures": residual, "tasks": ["adding"], "hidden": 16, "length": 4, "trials": 1}

    def losses(**given):
        for entry in plan(load_study(study | given)):
            batch = next(entry.first.load_task().train_batches(2, 0))
            model = build(entry.first, "numpy")
            yield model.size, model.learn(batch, np.random.default_rng(0))

    first = list(losses(**{key: value}))
    other = losses(layers=3) if key == "layers" else losses(norm="head") if key == "norm" else losses()
    assert [name for name, a, b in zip(residual, first, other) if a == b] == list(spared)


def test_linear_attention_restarts_on_a_text_and_nowhere_else():
    def restart_every(**given):
        return complete({"arch": "linear-attention", "length": 12} | given).used()["restart_every"]

    assert restart_every(task="pydoc") == restart_every(task="pydoc", arch="blocks", mixers="linear-attention") == 12
    assert restart_every(task="pydoc", restart_every=0) == restart_every(task="order") == 0
