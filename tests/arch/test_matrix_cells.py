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
    mean,
    outer,
    read,
    sigmoid,
    sum_keys,
    tanh,
)
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.speed import with_seqlab
from seqlab.speed.matrix_cases import ScanCase


class Odd(MatrixCell):
    """Every kind of state and weight, two reads in turn, and a gate, a weight and a state that reach nothing."""

    gates = {"k": KEYS, "v": VALUES, "b": NUMBER, "idle": KEYS}
    states = {"S": MATRIX, "R": MATRIX, "n": KEYS, "last": VALUES, "m": NUMBER, "unread": KEYS}
    weights = {"A": MATRIX, "w": KEYS, "u": VALUES, "c": NUMBER, "spare": VALUES}
    initial = dict.fromkeys(weights, (-1.0, 1.0))

    def step(self, z, before):
        n, m = tanh(before.n * z.c + z.k * z.w), tanh(before.m + z.b * sum_keys(z.w))
        S = sigmoid(z.A * z.c) * before.S + outer(n, tanh(z.v + before.last - read(before.R, z.k) / z.key_size))
        R = tanh(before.R * m + before.S * z.u + outer(z.w, tanh(read(S, n) / z.key_size)))
        return Named(h=sum_keys(R) + m, S=S, R=R, n=n, last=z.v * z.u, m=m, unread=z.k)


ALL = [*MATRIX_CELLS.values(), Odd]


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


@pytest.mark.parametrize("arch", MATRIX_CELLS)
def test_every_form_in_pytorch_gives_our_outputs_and_gradients(torch, arch):
    from seqlab.peers import with_torch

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
        (lambda self, z, before: Named(S=before.S), r"must return Named\(h=..., S=...\)"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(step, message):
    make = type("Mine", (MatrixCell,), {"gates": {"k": KEYS, "v": VALUES}, "step": step})
    with pytest.raises(ValueError, match=message):
        Recurrent(make(), 2, 4, backend="numpy")
