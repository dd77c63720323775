"""Residual blocks with every mixer."""

import numpy as np
import pytest
from helpers import assert_close, build
from papers import LEM

import seqlab
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.datasets import Batch
from seqlab.settings.resolve import complete
from seqlab.speed import with_seqlab
from seqlab.speed.matrix_cases import BlocksCase

HYBRID = {"arch": "blocks", "mixers": ["lstm", "sliding-attention", "convolution", "mamba", LEM, "attention"]}
HYBRID |= {"window": 3, "convolution": 2, "output_gate": "sigmoid"}
MODELS = [{"arch": name} for name in (*MATRIX_CELLS, "stack-rnn")] + [
    HYBRID,
    {"arch": "gla", "widening": 0, "convolution": 9},
]


@pytest.mark.parametrize("given", MODELS, ids=lambda given: given["arch"])
def test_gradients_match_finite_differences_on_a_ragged_batch(given):
    settings, rng = complete(given | {"task": "parity", "hidden": 8}), np.random.default_rng(0)
    model, fast = build(settings, "numpy"), build(settings, "cpu")
    batch = Batch(rng.integers(0, 2, (7, 3)), np.array([0, 1, 1]), np.array([7, 2, 5]))
    assert fast.learn(batch) == pytest.approx(model.learn(batch), 1e-4)
    for name, parameter in model.parameters.named.items():
        assert_close(fast.parameters.named[name].gradient, parameter.gradient, 1e-3)
    for parameter in model.parameters.named.values():
        model.learn(batch)
        direction, losses = rng.standard_normal(parameter.shape), []
        slope = np.sum(parameter.gradient * direction)
        for move in (1e-7, -2e-7, 1e-7):
            parameter.value += move * direction
            losses.append(model.learn(batch))
        assert (losses[0] - losses[1]) / 2e-7 == pytest.approx(slope, rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("given", MODELS, ids=lambda given: given["arch"])
def test_a_stream_is_the_same_a_token_at_a_time_and_a_saved_model_shows_its_state(given, tmp_path):
    (text := tmp_path / "text.txt").write_text("".join(f"{n} and {n} make {2 * n}\n" for n in range(60)))
    record = seqlab.train(**given, data=text, hidden=8, steps=2, length=12, save=tmp_path / "model.safetensors")
    model, ids = seqlab.load(tmp_path / "model.safetensors").model, np.random.default_rng(0).integers(0, 9, (40, 2))
    whole = model.probabilities(Batch(ids, np.empty(0)))
    steps = [model.probabilities(Batch(ids[t : t + 1], np.empty(0), continues=t > 0)) for t in range(40)]
    assert_close(np.vstack(steps), whole, 1e-4)
    shown = seqlab.explain(tmp_path / "model.safetensors", "3 and 3").values
    assert record.state_size > 0 and all(len(values) == 7 for values in shown.values())
    assert given["arch"] in ("lru", "stack-rnn") or "S, the length of each row" in shown


def test_the_size_of_the_state_is_what_is_carried():
    def size(arch, **given):
        return complete({"arch": arch, "task": "adding", "length": 50, "hidden": 16, **given}).learner().state_size

    assert size("lstm") == 2 * 16 and size("transformer") == 2 * 2 * 16 * 50
    assert size("deltanet", heads=2, key_size=4, convolution=0, layers=3) == 3 * 2 * 4 * 8
    assert size("blocks", mixers="sliding-attention", window=5) == 2 * 2 * 16 * 5


def test_sliding_attention_sees_its_window_and_no_more():
    model = build(
        complete({"arch": "blocks", "mixers": "sliding-attention", "layers": 1, "window": 3, "task": "adding"}), "numpy"
    )
    reached = model.input_gradient(Batch(np.random.default_rng(0).random((8, 1, 2)), np.ones(1))).any(axis=(1, 2))
    assert reached.tolist() == [False] * 5 + [True] * 3


@pytest.mark.parametrize("arch", MATRIX_CELLS)
def test_whole_training_steps_match_pytorch(torch, arch):
    from seqlab.peers import with_torch

    case = BlocksCase(arch, (32, 2, 8))
    ours, theirs = with_seqlab.blocks(case)["default"], list(with_torch.blocks(case).values())[-1]
    for _ in range(3):
        assert ours()["loss"] == pytest.approx(theirs()["loss"], 1e-4)


def mixing_and_weights(torch, arch, **given):
    model, rng = (
        build(complete({"arch": arch, "task": "adding", "hidden": 20, **given}), "cpu"),
        np.random.default_rng(0),
    )
    mixing = model.body.mixings[0]
    for name, parameter in mixing.parameters().items():
        is_bias_they_lack = name.endswith(".b") and name not in ("narrowed_gates.b", "plain_gates.b")
        parameter.value += 0 if is_bias_they_lack else 0.2 * rng.standard_normal(parameter.shape)
    w = {name: torch.tensor(parameter.value) for name, parameter in mixing.parameters().items()}
    taps = w["taps.weights"].reshape(5, -1)
    return mixing, w, {"conv1d.weight": taps[:4].T[:, None], "conv1d.bias": taps[4], "out_proj.weight": w["out.W"].T}


def assert_mixes_alike(torch, mixing, module):
    x, dy = torch.randn(2, 37, 3, 20, generator=torch.manual_seed(0))
    expected = module(x.requires_grad_().transpose(0, 1)).transpose(0, 1)
    expected.backward(dy)
    rows, dx = x.detach().numpy().reshape(-1, 20), np.empty((37 * 3, 20), np.float32)
    y = mixing.forward(rows, Layout(37, 3), np.zeros(3 * mixing.carried, np.float32))
    assert_close(y, expected.detach().flatten(0, 1), 1e-4)
    mixing.backward(dy.numpy().reshape(-1, 20), dx)
    assert_close(dx, x.grad.flatten(0, 1), 1e-4)


def test_mamba_matches_hugging_faces(torch):
    theirs = pytest.importorskip("transformers.models.mamba.modeling_mamba")
    mixing, w, named = mixing_and_weights(torch, "mamba")
    module = theirs.MambaMixer(theirs.MambaConfig(hidden_size=20, num_hidden_layers=1), 0)
    named |= {
        "in_proj.weight": torch.cat([w["projection.W"], w["gate.W"]], 1).T,
        "x_proj.weight": torch.cat([w["narrow_gates.W"], w["selected_gates.W"]], 1).T,
        "dt_proj.weight": w["narrowed_gates.W"].T,
        "dt_proj.bias": w["narrowed_gates.b"][0],
        "A_log": w["cell"][0, :-40].reshape(16, 40).T,
        "D": w["cell"][0, -40:],
    }
    module.load_state_dict(named)
    assert_mixes_alike(torch, mixing, module)


def test_mamba2_matches_hugging_faces(torch):
    theirs = pytest.importorskip("transformers.models.mamba2.modeling_mamba2")
    mixing, w, named = mixing_and_weights(torch, "mamba2", heads=1, key_size=7)
    sizes = {"hidden_size": 20, "num_heads": 1, "head_dim": 40, "state_size": 7, "n_groups": 1, "chunk_size": 16}
    module = theirs.Mamba2Mixer(theirs.Mamba2Config(num_hidden_layers=1, **sizes), 0)
    named |= {
        "in_proj.weight": torch.cat([w["gate.W"], w["projection.W"], w["plain_gates.W"]], 1).T,
        "dt_bias": w["plain_gates.b"][0],
        "A_log": w["cell"][0, :1],
        "D": w["cell"][0, 1:],
        "norm.weight": w["output_norm.gain"][0],
    }
    module.load_state_dict(named)
    assert_mixes_alike(torch, mixing, module)


def test_the_gated_delta_rule_matches_hugging_faces(torch):
    theirs = pytest.importorskip("transformers.models.qwen3_next.modeling_qwen3_next")
    from seqlab.speed.matrix_cases import ScanCase

    case = ScanCase("gated-deltanet", (37, 2, 3, 11))
    gates, dy, log_A = case.arrays()
    z = {name: torch.tensor(gate.swapaxes(0, 1), requires_grad=True) for name, gate in gates.items()}
    decay = -torch.tensor(log_A).exp() * torch.nn.functional.softplus(z["dt"][..., 0])
    given = z["q"], z["k"], z["v"], decay, z["beta"][..., 0].sigmoid()
    y, _ = theirs.torch_chunk_gated_delta_rule(*given, chunk_size=16, use_qk_l2norm_in_kernel=True)
    y.backward(torch.tensor(dy.swapaxes(0, 1)))
    for name, ours in with_seqlab.scan(case)["default"]().items():
        assert_close(ours.swapaxes(1, 2), y.detach() if name == "y" else z[name].grad, 1e-4)


def test_an_ffnn_taken_some_rows_at_a_time_gives_the_same_gradients():
    settings = complete({"arch": "gla", "task": "copy", "hidden": 8, "length": 5})
    whole, by_rows, batch = (
        build(settings, "numpy"),
        build(settings, "numpy"),
        next(settings.load_task().train_batches(3, 0)),
    )
    for block in by_rows.body.blocks:
        block.ffnn.rows_at_once = 20
    assert by_rows.learn(batch) == pytest.approx(whole.learn(batch)) and len(block.ffnn.blocks) == 4
    assert_close(by_rows.parameters.gradients, whole.parameters.gradients, 1e-12)
