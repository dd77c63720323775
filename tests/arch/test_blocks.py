"""Residual blocks with every mixer."""

import numpy as np
import pytest
from helpers import assert_close, build
from papers import LEM

import seqlab
from seqlab.arch import VALUES, MatrixCell, MixerDesign, Named, sigmoid
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.datasets import Batch
from seqlab.settings.resolve import complete
from seqlab.speed import with_seqlab
from seqlab.speed.matrix_cases import RACED, BlocksCase

HYBRID = {"arch": "blocks", "mixers": ["lstm", "sliding-attention", "convolution", "mamba", LEM, "attention"]}
HYBRID |= {"window": 3, "convolution": 2, "output_gate": "sigmoid"}
MODELS = [{"arch": name} for name in (*MATRIX_CELLS, "stack-rnn")] + [
    HYBRID,
    {"arch": "gla", "widening": 0, "convolution": 9},
    {"arch": "mamba2", "biases": True, "block_norm": "layer", "feed_forward": "relu", "widening": 1, "norm": "group"},
    {"arch": "transformer", "key_size": 2, "expansion": 2, "heads": 3, "norm": "head", "embedding": 5},
    {"arch": "tcn", "layers": 2},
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
    assert given["arch"] in ("lru", "stack-rnn", "transformer", "tcn") or "S, the length of each row" in shown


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


@pytest.mark.parametrize("arch", RACED)
def test_whole_training_steps_match_pytorch(torch, arch):
    from seqlab.speed import with_torch

    case = BlocksCase(arch, (32, 2, 8))
    ours, theirs = with_seqlab.blocks(case)["default"], list(with_torch.blocks(case).values())[-1]
    for _ in range(3):
        assert ours()["loss"] == pytest.approx(theirs()["loss"], 1e-4)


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


RESIDUAL = [*MATRIX_CELLS, "transformer", "blocks"]


@pytest.mark.parametrize("arch", RESIDUAL)
def test_every_residual_model_learns_a_small_task(arch):
    assert seqlab.train(arch, "order", length=8, hidden=16, steps=400, batch=16).test_score > 0.97


def test_the_transformer_is_blocks_with_attention():
    given = {"task": "copy", "symbols": 2, "length": 3, "params": 2000, "steps": 5, "widening": 1, "convolution": 2}
    named, spelt_out = seqlab.train("transformer", **given), seqlab.train("blocks", mixers="attention", **given)
    assert (named.params, named.train_loss, named.curve) == (spelt_out.params, spelt_out.train_loss, spelt_out.curve)


@pytest.mark.parametrize("arch", [name for name in MATRIX_CELLS if name != "lru"])
@pytest.mark.parametrize("size", [{"hidden": 24}, {"params": 20_000, "heads": 1}])
def test_a_budget_of_state_is_met_beside_one_of_parameters(arch, size):
    settings = complete({"arch": arch, "task": "mqar", "tokens": 64, "state": 3000, **size})
    body = (model := settings.architecture.empty_model(settings.load_task(), "numpy")).body
    assert body.state_size(64) == pytest.approx(3000, rel=0.06)
    assert "params" not in size or model.size == pytest.approx(20_000, rel=0.06)


def test_a_budget_of_state_that_is_out_of_reach_is_refused():
    with pytest.raises(seqlab.InputError, match="state = 10 is out of reach"):
        complete({"arch": "mamba", "task": "adding", "state": 10})


def test_one_head_gives_mamba2_no_larger_matrix_than_mambas():
    def numbers(arch):
        mixer = build(complete({"arch": arch, "task": "adding", "heads": 1}), "numpy").body.mixers[0]
        return mixer.sizes.total(mixer.equations.states)

    assert numbers("mamba2") == numbers("mamba")


@pytest.mark.parametrize("biases", [False, True])
def test_a_convolved_gate_starts_where_it_is_told(biases):
    class Slow(MatrixCell):
        gates, initial = {"v": VALUES, "a": VALUES}, {"a": (5, 5)}
        states, design = {"s": VALUES}, MixerDesign(convolution=4)

        def step(self, z, before):
            return Named(h=sigmoid(z.a) + before.s, s=z.v)

    mixer = build(complete({"arch": Slow, "task": "adding", "hidden": 4, "biases": biases}), "cpu").body.mixers[0]
    y = mixer.forward(np.zeros((1, 4), np.float32), Layout(1, 1), np.zeros(mixer.carried, np.float32), None)
    assert y == pytest.approx(sigmoid(5.0))


@pytest.mark.parametrize("given", [{"arch": "mamba"}, {"arch": "lstm", "init": "chrono"}, {"arch": "mlstm"}])
def test_decay_shrinks_the_matrices_and_nothing_else(given):
    learner = complete(given | {"task": "adding", "hidden": 8, "decay": 0.5}).learner()
    before = learner.weights()
    learner.optimiser.step(0.1)  # every gradient is still 0
    for name, after in learner.weights().items():
        assert_close(after, (0.95 if name[-2:] in (".W", ".U") else 1) * before[name], 1e-6)
