import numpy as np
import pytest
from helpers import assert_close, assert_layers_agree, finite_differences

from seqlab.arch import (
    KEYS,
    MATRIX,
    NUMBER,
    VALUES,
    MatrixCell,
    Named,
    Recurrent,
    get_backend,
    layer_norm,
    mean,
    outer,
    read,
    sigmoid,
    sum_keys,
    tanh,
)
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.arch.compiler.terms import OPERATIONS
from seqlab.errors import InputError
from seqlab.speed import with_seqlab
from seqlab.speed.matrix_cases import RACED, ScanCase


class Odd(MatrixCell):
    """Every kind of state and weight, two reads in turn, and a state that reaches nothing."""

    gates = {"k": KEYS, "v": VALUES, "b": NUMBER}
    states = {"S": MATRIX, "R": MATRIX, "n": KEYS, "last": VALUES, "m": NUMBER, "unread": KEYS}
    weights = {"A": MATRIX, "w": KEYS, "u": VALUES, "c": NUMBER}
    initial = dict.fromkeys(weights, (-1.0, 1.0))

    def step(self, z, before):
        n, m = tanh(before.n * z.c + z.k * z.w), tanh(before.m + z.b * sum_keys(z.w))
        S = sigmoid(z.A * z.c) * before.S + outer(n, tanh(z.v + before.last - read(before.R, z.k) / z.key_size))
        R = tanh(before.R * m + before.S * z.u + outer(z.w, tanh(read(S, n) / z.key_size)))
        return Named(h=sum_keys(R) + m, S=S, R=R, n=n, last=z.v * z.u, m=m, unread=z.k)


def restarting():
    return MATRIX_CELLS["linear-attention"](restart_every=2)


ALL = [*MATRIX_CELLS.values(), Odd, restarting]


@pytest.mark.parametrize("make", ALL)
def test_the_reference_matches_finite_differences(make):
    layer, rng = Recurrent(make(), 2, 4, backend="numpy", heads=2, key_size=3, seed=0), np.random.default_rng(0)
    x, dy = rng.standard_normal((6, 2, 2)), rng.standard_normal((6, 2, 4))

    def loss():
        return np.sum(layer.forward(x, lengths=[6, 3])[0] * dy)

    expected = [finite_differences(loss, array) for array in (x, layer.parameters.values)]
    loss()
    assert_close(layer.backward(dy), expected[0], 1e-6)
    assert_close(layer.parameters.gradients, expected[1], 1e-6)


@pytest.mark.parametrize("make", ALL)
def test_the_cpu_matches_the_reference_on_ragged_batches_of_odd_sizes(make):
    assert_layers_agree(make(), "cpu", (37, 4, 3, 2 * 51), heads=2, key_size=19, bidirectional=make is Odd)


@pytest.mark.parametrize("values", [40, 67, 80, 100])
def test_a_last_strip_that_reaches_past_the_last_column_changes_nothing(values):
    assert_layers_agree(Odd(), "cpu", (35, 2, 3, 2 * values), heads=2, key_size=5)


def test_a_layer_that_recomputes_gives_the_same():
    assert_layers_agree(MATRIX_CELLS["gla"](), "cpu", (300, 2, 3, 8), num_layers=2, recompute_above=0)


@pytest.mark.parametrize("arch", RACED)
def test_every_form_in_pytorch_gives_our_outputs_and_gradients(torch, arch):
    from seqlab.speed import with_torch

    case = ScanCase(arch, (32, 2, 2, 16))
    ours = with_seqlab.scan(case)["default"]()
    for work in with_torch.scan(case).values():
        theirs = work()
        for name, values in ours.items():
            assert_close(values, theirs[name], 1e-4)


@pytest.mark.parametrize("cell", [*(make() for make in MATRIX_CELLS.values()), MATRIX_CELLS["deltanet"](True)])
def test_ten_thousand_steps_stay_finite(cell):
    layer = Recurrent(cell, 4, 2 * 51, heads=2, key_size=19, seed=0)
    y, _ = layer.forward(5 * np.random.default_rng(0).standard_normal((10_000, 1, 4)))
    assert all(np.isfinite(array).all() for array in (y, layer.backward(np.ones_like(y)), *layer.grad_dict().values()))


def test_bptt_holds_far_less_than_a_matrix_a_step():
    x, make = np.ones((1000, 2, 4), np.float32), lambda: Recurrent(MATRIX_CELLS["deltanet"](), 4, 128, heads=1)

    def both_ways(layer):
        layer.backward(layer.forward(x)[0])

    both_ways(make())
    assert get_backend("cpu").peak_bytes(make, both_ways) < 0.15 * 2000 * 128 * 128 * 4


def test_linear_attention_that_restarts_reads_each_stretch_as_if_alone():
    restarts, plain = (Recurrent(MATRIX_CELLS["linear-attention"](n), 3, 4, heads=2, seed=0) for n in (5, 0))
    x = np.random.default_rng(0).standard_normal((13, 2, 3))
    alone = np.concatenate([plain.forward(x[at : at + 5])[0].copy() for at in (0, 5, 10)])
    np.testing.assert_allclose(restarts.forward(x)[0], alone, atol=1e-6)


def test_negative_eigenvalues_let_a_key_reflect_the_state():
    z = Named(q=np.ones((1, 1)), k=np.ones((1, 1)), v=np.zeros((1, 1)), beta=50.0, key_size=1)
    kept = [MATRIX_CELLS["deltanet"](negative).step(z, Named(S=np.ones((1, 1)))).S.item() for negative in (False, True)]
    assert kept == pytest.approx([0, -1], abs=1e-5)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, z, before: Named(h=z.v, S=z.k * z.v), r"line \d+: .*only by outer"),
        (lambda self, z, before: Named(h=z.v, S=outer(z.v, z.k)), "outer takes a vector along the keys"),
        (lambda self, z, before: Named(h=z.k, S=before.S), "must give a vector along the values for h"),
        (lambda self, z, before: Named(h=sum_keys(z.v), S=before.S), "no keys to sum"),
        (lambda self, z, before: Named(h=mean(z.v), S=before.S), "each column of a state evolves alone"),
        (lambda self, z, before: Named(h=layer_norm(z.v), S=before.S), r"test_matrix_cells.py, line \d+"),
        (lambda self, z, before: Named(h=z.v, S=outer(z.k, z.v)), "never depends on z.k"),
        (lambda self, z, before: Named(S=before.S), r"must return Named\(h=..., S=...\)"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(step, message):
    make = type("Mine", (MatrixCell,), {"gates": {"k": KEYS, "v": VALUES}, "step": step})
    with pytest.raises(InputError, match=message):
        Recurrent(make(), 2, 4, backend="numpy")


def test_a_wrong_backward_step_is_caught(monkeypatch):
    class Squashed(MatrixCell):
        gates = {"k": KEYS, "v": VALUES}

        def step(self, z, before):
            S = before.S + outer(tanh(z.k), z.v)
            return Named(h=read(S, z.k), S=S)

    monkeypatch.setitem(OPERATIONS, "tanh", OPERATIONS["tanh"]._replace(pull_back=lambda d, y, x: (d * (1 - y),)))
    with pytest.raises(InputError, match=r"gradient for gate\.k does not match finite differences"):
        Recurrent(Squashed(), 2, 4)
    Squashed.step_back = lambda *_: None
    with pytest.raises(InputError, match="always derived"):
        Recurrent(Squashed(), 2, 4)


def unit(x):
    return x / np.sqrt(x @ x + 1e-6)


def deltaproduct_step(S, z):
    """As a product of generalised Householder matrices."""
    for n in range(3):
        k, beta = unit(z[f"k{n}"]), 2 / (1 + np.exp(-z[f"beta{n}"]))
        S = (np.eye(len(k)) - beta * np.outer(k, k)) @ S + beta * np.outer(k, z[f"v{n}"])
    return S


def kda_step(S, z):
    k, beta = unit(z["k"]), 1 / (1 + np.exp(-z["beta"]))
    decay = np.diag(np.exp(-np.exp(z["log_A"]) * np.log1p(np.exp(z["dt"]))))
    return (np.eye(len(k)) - beta * np.outer(k, k)) @ decay @ S + beta * np.outer(k, z["v"])


@pytest.mark.parametrize(
    ("cell", "step"), [(MATRIX_CELLS["deltaproduct"](3), deltaproduct_step), (MATRIX_CELLS["kda"](), kda_step)]
)
def test_a_rule_matches_a_loop_of_its_papers_matrices(cell, step):
    heads, keys, values = 2, 5, 3
    layer = Recurrent(cell, 4, heads * values, heads=heads, key_size=keys, seed=0)
    w, x = layer.state_dict(), 3 * np.random.default_rng(0).standard_normal((40, 1, 4))
    stops = np.cumsum([heads * {KEYS: keys, VALUES: values, NUMBER: 1}[kind] for kind in cell.gates.values()])
    expected, states = np.empty((40, heads, values)), np.zeros((heads, keys, values))
    for t, head in np.ndindex(40, heads):
        parts = np.split(w["weight_ih_l0"] @ x[t, 0] + w["bias_ih_l0"], stops[:-1])
        z = {name: part.reshape(heads, -1)[head] for name, part in zip(cell.gates, parts)}
        states[head] = step(states[head], z | {name: w[f"weight_{name}_l0"][head] for name in cell.weights})
        expected[t, head] = states[head].T @ unit(z["q"]) / np.sqrt(keys)
    assert_close(layer.forward(x)[0], expected.reshape(40, 1, -1), 1e-5)
