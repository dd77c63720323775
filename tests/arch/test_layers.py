import numpy as np
import pytest
from helpers import CELLS, assert_close, finite_differences, parts
from hypothesis import example, given, settings
from hypothesis import strategies as st

from seqlab.arch import GRU, LSTM, RNN, Recurrent
from seqlab.errors import InputError

LAYERS = {"RNN": RNN, "LSTM": LSTM, "GRU": GRU}
TOLERANCE = {"cpu": 1e-4, "numpy": 1e-10}
sizes = st.sampled_from([1, 2, 3, 7, 16, 17, 33, 65])


def as_state(arrays):
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


@pytest.mark.parametrize("name", LAYERS)
@settings(max_examples=20)
@given(st.integers(1, 9), sizes, sizes, sizes, st.integers(1, 3), st.booleans(), st.booleans())
@example(40, 37, 30, 130, 2, True, True)  # several groups of sequences, and several chunks
@example(5, 9, 20, 590, 1, False, True)  # threads that share each product
@example(300, 1, 8, 64, 1, False, False)
def test_outputs_and_gradients_match_pytorch(torch, backend, name, steps, batch, features, hidden, depth, both, ragged):
    torch.manual_seed(0)
    peer = getattr(torch.nn, name)(features, hidden, depth, bidirectional=both).double()
    layer = LAYERS[name](features, hidden, num_layers=depth, bidirectional=both, backend=backend)
    layer.load_state_dict({key: value.numpy() for key, value in peer.state_dict().items()})
    lengths = torch.randint(1, steps + 1, (batch,)) if ragged else torch.full((batch,), steps)
    x = torch.randn(steps, batch, features).double().requires_grad_()
    start = [
        torch.randn(depth * (1 + both), batch, hidden).double().requires_grad_() for _ in range(1 + (name == "LSTM"))
    ]

    packed, end = peer(torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), as_state(start))
    outputs = [torch.nn.utils.rnn.pad_packed_sequence(packed, total_length=steps)[0], *parts(end)]
    pulls = [torch.randn_like(output) for output in outputs]
    torch.autograd.backward(outputs, pulls)

    y, state = layer.forward(
        x.detach().numpy(), as_state([s.detach().numpy() for s in start]), lengths.numpy() if ragged else None
    )
    dx = layer.backward(pulls[0].numpy(), as_state([pull.numpy() for pull in pulls[1:]]))
    ours = [y, *parts(state), dx, *parts(layer.state_grad()), *(layer.grad_dict()[key] for key in peer.state_dict())]
    theirs = [*outputs, x.grad, *(s.grad for s in start), *(parameter.grad for parameter in peer.parameters())]
    for actual, expected in zip(ours, theirs, strict=True):
        assert_close(actual, expected.detach().numpy(), TOLERANCE[backend.name])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("steps", [1, 3, 6])
def test_every_gradient_matches_finite_differences(cell, steps):
    rng = np.random.default_rng(steps)
    layer = Recurrent(cell, 2, 3, 2, True, "numpy", seed=0)
    x, dy, lengths = rng.standard_normal((steps, 2, 2)), rng.standard_normal((steps, 2, 6)), [steps, (steps + 1) // 2]

    def loss():
        return np.sum(layer.forward(x, lengths=lengths)[0] * dy)

    loss()
    assert_close(layer.backward(dy), finite_differences(loss, x), 1e-6)
    for parameter in layer.parameters.named.values():
        assert_close(parameter.gradient, finite_differences(loss, parameter.value), 1e-6)


@pytest.mark.parametrize("cell", CELLS)
def test_the_back_ends_agree_on_any_cell(cell):
    rng = np.random.default_rng(0)
    x, dy, results = rng.standard_normal((12, 5, 4)), rng.standard_normal((12, 5, 38)), []
    for name in ("cpu", "numpy"):
        layer = Recurrent(cell, 4, 19, 2, True, name, seed=0)
        results.append(
            [layer.forward(x, lengths=[12, 0, 3, 12, 1])[0], layer.backward(dy), *layer.grad_dict().values()]
        )
    for actual, expected in zip(*results):
        assert_close(actual, expected, 1e-4)


@pytest.mark.parametrize("name", LAYERS)
def test_padding_never_reaches_a_state_or_a_gradient(backend, name):
    rng, lengths = np.random.default_rng(0), [2, 7, 4]
    layer = LAYERS[name](3, 5, 2, True, backend, seed=0)
    x, dy = rng.standard_normal((7, 3, 3)), rng.standard_normal((7, 3, 10))
    padding = np.arange(7)[:, None] >= lengths
    x[padding] = dy[padding] = np.nan
    y, state = layer.forward(x, lengths=lengths)
    dx, remaining = layer.backward(dy), layer.grad_dict()
    assert not y[padding].any() and not dx[padding].any()
    for b, length in enumerate(lengths):
        own = np.s_[:length, b : b + 1]
        y_alone, state_alone = layer.forward(x[own])
        assert_close(y[own], y_alone, 1e-5)
        assert_close(parts(state)[-1][:, b], parts(state_alone)[-1][:, 0], 1e-5)
        assert_close(dx[own], layer.backward(dy[own]), 1e-5)
        remaining = {key: remaining[key] - gradient for key, gradient in layer.grad_dict().items()}
    assert all(np.abs(rest).max() < 1e-5 for rest in remaining.values())


def test_a_carried_state_continues_the_sequence(backend):
    layer, x = LSTM(3, 5, 2, backend=backend, seed=0), np.random.default_rng(0).standard_normal((8, 2, 3))
    first, state = layer.forward(x[:3])
    assert_close(np.concatenate([first, layer.forward(x[3:], state)[0]]), layer.forward(x)[0], 1e-6)


def test_a_returned_array_is_never_overwritten(backend):
    layer, x = LSTM(3, 5, backend=backend, seed=0), np.ones((4, 2, 3))
    y, state = layer.forward(x)
    returned = [y, *state, layer.backward(y), *layer.grad_dict().values(), *layer.state_dict().values()]
    copies = [array.copy() for array in returned]
    layer.load_state_dict(LSTM(3, 5, seed=1).state_dict())
    layer.backward(layer.forward(-x, state)[0])
    assert all(map(np.array_equal, returned, copies))


@pytest.mark.parametrize("name", LAYERS)
def test_loaded_weights_come_back_with_both_biases_as_they_were(name):
    layer, rng = LAYERS[name](3, 4, backend="numpy"), np.random.default_rng(0)
    weights = {key: rng.standard_normal(array.shape) for key, array in layer.state_dict().items()}
    layer.load_state_dict(weights)
    assert all(np.array_equal(array, weights[key]) for key, array in layer.state_dict().items())


def test_a_forget_bias_of_one_means_one_in_total():
    weights = LSTM(3, 4, init="forget-bias").state_dict()
    assert (weights["bias_ih_l0"] + weights["bias_hh_l0"]).tolist() == [0] * 4 + [1] * 4 + [0] * 8


def test_orthogonal_identity_and_chrono_initialisation_are_as_published():
    U = RNN(3, 6, backend="numpy", init="orthogonal").state_dict()["weight_hh_l0"]
    assert_close(U @ U.T, np.eye(6), 1e-12)
    assert np.array_equal(RNN(3, 6, init="identity").state_dict()["weight_hh_l0"], np.eye(6))
    i, f, _, _ = LSTM(3, 500, init="chrono", horizon=100, seed=0).state_dict()["bias_ih_l0"].reshape(4, -1)
    assert np.array_equal(i, -f) and 1 <= np.exp(f).min() < 3 and 97 < np.exp(f).max() <= 99


def test_chrono_gates_keep_their_precision_over_5000_steps():
    x, dy, gradients = np.random.default_rng(0).random((5000, 1, 2)), np.zeros((5000, 1, 8)), []
    dy[-1] = 1
    for name in ("cpu", "numpy"):
        layer = LSTM(2, 8, backend=name, init="chrono", horizon=5000, seed=0)
        layer.forward(x)
        gradients.append(layer.backward(dy)[0])
    np.testing.assert_allclose(*gradients, rtol=5e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer: layer.forward(np.zeros((4, 2, 9))), r"x has shape \(4, 2, 9\); expected .*features=3"),
        (lambda layer: layer.forward(np.zeros((0, 2, 3))), "time≥1"),
        (lambda layer: layer.forward(np.zeros((4, 2, 3)), lengths=[5, 1]), "length 5 is out of range"),
        (lambda layer: layer.forward(np.zeros((4, 2, 3)), lengths=[-1, 1]), "length -1 is out of range"),
        (lambda layer: layer.forward(np.zeros((4, 2, 3)), np.zeros((1, 2, 5))), r"tuple \(h, c\)"),
        (lambda layer: layer.backward(np.zeros((4, 2, 5))), "call forward first"),
        (lambda layer: layer.load_state_dict({}), "lack weight_ih_l0"),
        (lambda _: LSTM(3, -5), "hidden_size must be a whole number of at least 1, not -5"),
        (lambda _: LSTM(3, 5, backend="cpy"), "did you mean 'cpu'"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call(LSTM(3, 5))


def test_a_layer_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="needs about"):
        LSTM(3, 10**6)


@pytest.mark.parametrize("make", [LSTM, GRU])
def test_calls_of_one_shape_stay_right_as_inputs_states_and_weights_change(make):
    rng, layers = np.random.default_rng(0), [make(3, 5, 2, True, backend=name, seed=0) for name in ("cpu", "numpy")]
    states, kept = [None, None], []
    for n, steps in enumerate([1] * 6 + [6] * 6):
        x = rng.standard_normal((steps, 2, 3)).astype([float, np.float32, int][n % 3])
        ys, states = zip(*(layer.forward(x, state if n % 5 else None) for layer, state in zip(layers, states)))
        kept += [ys, *zip(*map(parts, states)), [layer.backward(y) for layer, y in zip(layers, ys)]]
        for layer in layers:
            layer.parameters.values -= 0.05 * layer.parameters.gradients
    for ours, reference in kept:
        assert_close(ours, reference, 1e-4)
    with pytest.raises(InputError, match="state"):
        layers[0].forward(x, np.zeros((1, 1, 5)))
