"""Exported models against seqlab's own answers and gradients."""

import functools
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import seqlab
from seqlab.arch import KEYS, VALUES, Cell, MatrixCell, Named, layer_norm, maximum, outer, read, sigmoid, tanh
from seqlab.arch.cells import CELLS, MATRIX_CELLS
from seqlab.datasets import Batch
from seqlab.export.answers import disagreement, example_inputs, seqlabs_answers
from seqlab.export.onnx_file import torch_module
from seqlab.export.pytorch import exported
from seqlab.saved.checkpoint import write_checkpoint
from seqlab.settings.resolve import complete

RNG = np.random.default_rng(0)
STORED = Path(__file__).with_name("stored")


class Wide(Cell):
    input_gates, state_gates, matrices, unit_weights = ("r", "n"), ("r",), ("V",), ("gain",)
    initial = {"gain": (1, 2)}

    def step(self, z, before):
        candidate = tanh(layer_norm(z.n + (sigmoid(z.r) * before.h) @ z.V))
        return Named(h=maximum(z.gain * candidate, -0.5) + 0.1 * (z.r > 0) * before.h)


class Hostile(MatrixCell):
    gates = {"torch": KEYS, "k'); import os; ('": KEYS, "lambda": VALUES}

    def step(self, z, before):
        q, k, v = (getattr(z, name) for name in self.gates)
        S = 0.9 * before.S + outer(sigmoid(k), tanh(v) * tanh(v))
        return Named(h=read(S, q), S=S)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("export"), ["red", "green", "blue", "grey", "pink"]
    texts = [" ".join(RNG.choice(words, 5)) for _ in range(80)]
    (folder / "text.txt").write_text("\n".join(texts))
    (folder / "tags.conll").write_text("\n".join("".join(f"{w} {w[0]}\n" for w in text.split()) for text in texts))
    pd.DataFrame({"text": texts, "label": ["x", "y"] * 40}).to_csv(folder / "labels.csv", index=False)
    rows = pd.DataFrame(50 + 9 * RNG.standard_normal((80, 6)), columns=[f"t{n}" for n in range(6)])
    rows.assign(label=list("abcd") * 20).to_csv(folder / "sequences.csv", index=False)
    rows.assign(target=RNG.uniform(100, 200, 80)).to_csv(folder / "life.csv", index=False)
    series = pd.DataFrame({"date": pd.date_range("2024", periods=80), "a": rows["t0"], "b": rows["t1"]})
    series.assign(sky=RNG.choice(["sun", "rain"], 80), a=series["a"].mask(series.index == 7)).to_csv(
        folder / "series.csv", index=False
    )
    return folder


def saved(files, folder, arch, task, **given):
    """With every weight disturbed, so that none that starts at 0 or 1 can hide a mistake."""
    given |= {"data": files / task} if "." in task else {"task": task}
    is_network = arch not in ("linear", "seasonal")
    settings = complete({"arch": arch} | ({"hidden": 8, "backend": "numpy"} if is_network else {}) | given)
    learner = settings.learner()
    if is_network:
        learner.load({k: own + 0.2 * RNG.standard_normal(own.shape) for k, own in learner.weights().items()})
    else:
        learner.step()
    write_checkpoint(folder / "model", settings, learner)
    return folder / "model"


OLD_BLOCK = {"biases": True, "block_norm": "layer", "feed_forward": "relu"}
EVERY_CELL = [(arch, "order", {"length": 6}) for arch in (*CELLS, *MATRIX_CELLS, Wide, Hostile, "dots-rnn")]
OTHERS = [
    ("transformer", "text.txt", {"length": 4, "tied": True}),
    ("linear-attention", "text.txt", {"length": 4}),
    ("transformer", "adding", {"length": 6, "positions": "sinusoidal", "convolution": 2} | OLD_BLOCK),
    ("transformer", "tags.conll", {}),
    (
        "blocks",
        "text.txt",
        {"length": 4, "mixers": "mamba2,sliding-attention,lstm,convolution", "layers": 4, "window": 3},
    ),
    ("mlstm", "adding", {"length": 6, "init": "chrono", "widening": 1} | OLD_BLOCK),
    ("tcn", "sequences.csv", {"weight_norm": True}),
    ("ffnn", "text.txt", {"classes": 3}),
    ("ffnn", "labels.csv", {}),
    ("lstm", "labels.csv", {"bidirectional": True, "readout": "last", "layers": 2}),
    ("gru", "labels.csv", {"bidirectional": False}),
    ("rnn", "life.csv", {"activation": "sigmoid"}),
    ("gru", "series.csv", {"horizon": 2, "length": 5}),
    ("deltanet", "series.csv", {"length": 3}),
    *(("linear", file, {}) for file in ("labels.csv", "sequences.csv", "life.csv", "series.csv")),
    ("seasonal", "series.csv", {"season": 3, "horizon": 2}),
]


def named(value):
    return value if isinstance(value, str) else getattr(value, "__name__", "")


@pytest.mark.parametrize(("arch", "task", "given"), EVERY_CELL + OTHERS, ids=named)
def test_pytorch_and_onnx_answer_as_seqlab_does_whole_and_step_by_step(torch, files, tmp_path, arch, task, given):
    onnxruntime = pytest.importorskip("onnxruntime")
    export = exported(path := saved(files, tmp_path, arch, task, **given))
    seqlab.export_model(path, "onnx", tmp_path / "model.onnx")
    module, session = torch_module(export), onnxruntime.InferenceSession(tmp_path / "model.onnx")
    x = example_inputs(export, steps=9, batch=4)
    expected, zeros = seqlabs_answers(export, x), np.zeros((4, session.get_inputs()[1].shape[1]), np.float32)
    with torch.no_grad():
        for run in (
            lambda x, state: [
                part.numpy() for part in module(torch.tensor(x), torch.tensor(state[:, : module.state_size]))
            ],
            lambda x, state: session.run(["y", "next_state"], {"x": x, "state": state}),
        ):
            assert disagreement(export, run(x, zeros)[0], expected) < 1e-4
            state, steps = zeros, []
            for step in () if export.translator.reads_ahead else x:
                y, state = run(step[None], state)
                steps.append(y)
            assert not steps or disagreement(export, np.concatenate(steps), expected) < 1e-4


@pytest.mark.parametrize("arch", ["lstm", "slstm", Wide, "mamba", "mlstm", "kda", "transformer", "tcn"], ids=named)
def test_pytorchs_gradients_are_seqlabs(torch, files, tmp_path, arch):
    export = exported(saved(files, tmp_path, arch, "adding", length=6))
    x, targets = example_inputs(export, 6, 3).astype(float), RNG.standard_normal((3, 1))
    inputs = torch.tensor(x, requires_grad=True)
    (torch_module(export).double()(inputs)[0][-1] - torch.tensor(targets)).square().mean().backward()
    assert_close(inputs.grad, export.model.input_gradient(Batch(x, targets)), 1e-4)


def test_a_forecaster_gives_predicts_answer_from_raw_rows(torch, files, tmp_path):
    path, rows = saved(files, tmp_path, "lstm", "series.csv", horizon=2), pd.read_csv(files / "series.csv")[:12]
    x = np.column_stack([rows["a"], rows["b"], rows["sky"] == "rain", rows["sky"] == "sun"])
    y, _ = torch_module(exported(path))(torch.tensor(x[:, None], dtype=torch.float32))
    expected = [answer[name] for answer in seqlab.load(path).predict(rows) for name in "ab"]
    assert y[-1, 0].tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("arch", ["gated-deltanet", "peephole", "transformer"])
def test_the_folder_needs_no_seqlab_and_its_layer_fits_any_width_and_precision(torch, files, tmp_path, arch):
    seqlab.export_model(saved(files, tmp_path, arch, "text.txt", length=4), "pytorch", tmp_path / "out")
    if arch == "gated-deltanet":
        script = "import sys; sys.modules['seqlab'] = None; import model, torch; model.load()(torch.zeros(3, 1).long())"
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "out", check=True)
    layer, x = runpy.run_path(str(tmp_path / "out" / "model.py"))["layer"](24), torch.randn(5, 2, 24)
    expected = layer(x)[0].detach()
    with torch.autocast("cpu"):
        assert_close(layer(x)[0].detach().float(), expected, 0.1)
    assert_close(torch.compile(layer, backend="eager", fullgraph=True)(x)[0].detach(), expected, 1e-5)
    assert_close(layer.bfloat16()(x.bfloat16())[0].detach().float(), expected, 0.1)


@pytest.mark.parametrize("name", ["mamba2", "hybrid", "transformer", "rule", "forecaster"])
def test_a_model_of_format_3_exports(torch, name):
    export = exported(STORED / "models-3" / f"{name}.safetensors")
    x = example_inputs(export, 7, 2)
    y = torch_module(export)(torch.tensor(x))[0].detach().numpy()
    assert disagreement(export, y, seqlabs_answers(export, x)) < 1e-4


@pytest.mark.parametrize(
    ("path", "message"),
    [("text-1/kn5", "this kn5 cannot be exported"), ("model-1", "word by word"), ("models-3/module", "PyTorch module")],
)
def test_what_cannot_be_exported_is_refused_by_name(tmp_path, path, message):
    with pytest.raises(seqlab.InputError, match=message):
        seqlab.export_model(STORED / f"{path}.safetensors", "pytorch", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arch", "task", "given"),
    [
        ("mamba2", "adding", {"length": 6}),
        ("gru", "labels.csv", {"bidirectional": False}),
        ("tcn", "life.csv", {}),
        ("lstm", "series.csv", {"length": 3}),
    ],
)
def test_a_loaded_model_is_fed_a_step_at_a_time(files, tmp_path, arch, task, given):
    export = exported(path := saved(files, tmp_path, arch, task, **given))
    x, stream = example_inputs(export, 8, 1), seqlab.load(path).stream()
    if task == "series.csv":
        x[2:6, 0, 0] = np.nan
    answers = [stream.step(step[0]) for step in x]
    assert_close(answers[-1].ravel(), seqlabs_answers(export, x)[-1, 0], 1e-4)


def test_a_model_that_cannot_go_on_from_a_state_has_no_stream(files, tmp_path):
    with pytest.raises(seqlab.InputError, match="keeps no state"):
        seqlab.load(saved(files, tmp_path, "transformer", "adding", length=6)).stream()


@pytest.mark.parametrize("arch", ["gated-deltanet", "lstm"])
def test_as_torch_of_a_loaded_model_is_its_exported_body(torch, files, tmp_path, arch):
    path = saved(files, tmp_path, arch, "adding", length=6)
    ours, layers = seqlab.arch.as_torch(seqlab.load(path)), torch_module(exported(path)).layers[:-1]
    found = []
    for run in (ours, lambda x: functools.reduce(lambda y, layer: first(layer(y)), layers, x)):
        x = torch.linspace(-1, 1, 36).reshape(6, 3, 2).requires_grad_()
        (y := run(x)).sin().sum().backward()
        found.append(torch.cat([y.detach().flatten(), x.grad.flatten()]))
    assert_close(*found, 1e-4)
    assert all(parameter.grad.abs().sum() > 0 for parameter in ours.parameters())


def first(output):
    return output[0] if isinstance(output, tuple) else output


@pytest.mark.parametrize("seed", range(6))
def test_a_random_cell_or_rule_exports(torch, files, tmp_path, seed):
    def mixed(*values):
        rng, pool = np.random.default_rng(seed), list(values)
        for _ in range(6):
            a, b = (pool[n] for n in rng.integers(len(pool), size=2))
            pool.append(
                [a * b, a - 2 * b, maximum(a, b), abs(a) / (1 + b * b), -tanh(a), sigmoid(a) * (b < 1)][rng.integers(6)]
            )
        return tanh(sum(pool))

    class Drawn(Cell):
        input_gates, state_gates, states = ("a", "b"), ("b",), ("h", "c")

        def step(self, z, before):
            return Named(h=mixed(z.a, z.b, before.c), c=mixed(before.h, z.a))

    class DrawnRule(MatrixCell):
        gates = {"q": KEYS, "v": VALUES}

        def step(self, z, before):
            S = mixed(before.S, outer(z.q, z.v))
            return Named(h=mixed(read(S, z.q), z.v), S=S)

    export = exported(saved(files, tmp_path, (Drawn, DrawnRule)[seed % 2], "order", length=6))
    x = example_inputs(export, 7, 2)
    y = torch_module(export).double()(torch.tensor(x))[0].detach().numpy()
    assert disagreement(export, y, seqlabs_answers(export, x)) < 1e-4
