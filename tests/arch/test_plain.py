"""The fast layers against the plain versions that the lessons show."""

import ast
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

from seqlab import arch
from seqlab.arch import plain
from seqlab.arch.backends import Buffers
from seqlab.arch.cells.deltanet import DeltaNetCell
from seqlab.arch.parts.attention import Attention, View
from seqlab.arch.plain import attention, delta_rule, ffnn, lstm, rnn
from seqlab.datasets import Batch

RNG = np.random.default_rng(0)


def test_they_import_nothing_but_numpy():
    for path in Path(plain.__file__).parent.glob("*.py"):
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert {getattr(node, "module", None) or node.names[0].name for node in imports} <= {"numpy"}


def test_the_ffnn(backend):
    model = arch.Model(
        arch.Features(backend, 5), arch.WindowBody(backend, 5, 7, window=1), arch.SoftmaxHead(backend, 7, 3), "last"
    )
    model.initialise(RNG)
    x, right, (W, b, V, c) = RNG.normal(size=(9, 5)), RNG.integers(0, 3, 9), model.weights().values()
    h, p = ffnn.forward(x, W, b, V, c)
    assert model.learn(Batch(x[None], right)) == pytest.approx(ffnn.loss(p, right), 1e-5)
    for parameter, expected in zip(model.parameters.named.values(), ffnn.backward(x, h, p, right, V), strict=True):
        assert_close(parameter.gradient, expected.reshape(parameter.shape), 1e-5)


@pytest.mark.parametrize("make", [arch.RNN, arch.LSTM])
def test_the_rnn_and_the_lstm(backend, make):
    layer, x, (dy, (h, c, *_)) = make(3, 5, backend=backend), RNG.normal(size=(9, 2, 3)), RNG.normal(size=(2, 9, 2, 5))
    W, U, b = (parameter.value.astype(float) for parameter in layer.parameters.named.values())
    if make is arch.RNN:
        states = rnn.forward(x, h, W, U, b)
        y, expected, start = states[1:], rnn.backward(dy, x, states, W, U), h[None]
    else:
        y, tape = lstm.forward(x, h, c, W, U, b)
        expected, start = lstm.backward(dy, x, tape, W, U), (h[None], c[None])
    assert_close(layer.forward(x, start)[0], y, 1e-5)
    found = [layer.backward(dy), *(parameter.gradient for parameter in layer.parameters.named.values())]
    for actual, wanted in zip(found, expected, strict=True):
        assert_close(actual, wanted.reshape(actual.shape), 1e-5)


def test_attention(backend):
    q, k, v, dy = RNG.normal(size=(4, 1, 130, 6)).astype(backend.dtype)
    fast, (y, dq, dk, dv) = Attention(backend, Buffers(backend)), np.zeros((4, *q.shape), backend.dtype)
    fast.forward(q, k, v, View(np.zeros((1, 130), np.intp), np.arange(1, 131)[None]), y)
    fast.backward(dy, dq, dk, dv)
    Y, P = attention.forward(q[0], k[0], v[0])
    for actual, expected in zip((y, dq, dk, dv), (Y, *attention.backward(dy[0], q[0], k[0], v[0], P)), strict=True):
        assert_close(actual[0], expected, 1e-5)


def test_the_delta_rule(backend):
    """The layer's input is its gates. Its cell scales q and k to unit length, and takes β through a sigmoid."""
    layer, x, dy = (
        arch.Recurrent(DeltaNetCell(), 13, 4, heads=1, backend=backend),
        RNG.normal(size=(40, 13)),
        RNG.normal(size=(40, 4)),
    )
    layer.load_state_dict({"weight_ih_l0": np.eye(13), "bias_ih_l0": np.zeros(13)})
    x[:, :8] = (
        pairs := x[:, :8].reshape(40, 2, 4) / np.linalg.norm(x[:, :8].reshape(40, 2, 4), axis=2, keepdims=True)
    ).reshape(40, 8)
    Q, K, V, beta = pairs[:, 0] / 2, pairs[:, 1], x[:, 8:12], lstm.sigmoid(x[:, 12])
    Y, S = delta_rule.forward(Q, K, V, beta)
    dQ, dK, dV, d_beta = delta_rule.backward(dy, Q, K, V, beta, S)
    across = [d - unit * (d * unit).sum(axis=1, keepdims=True) for d, unit in ((dQ / 2, 2 * Q), (dK, K))]
    assert_close(layer.forward(x[:, None])[0][:, 0], Y, 1e-5)
    assert_close(layer.backward(dy[:, None])[:, 0], np.column_stack([*across, dV, d_beta * beta * (1 - beta)]), 1e-5)
