"""The optimisers against independent versions."""

import numpy as np
import pytest
from helpers import assert_close

from seqlab.arch import SOAP, Adam, Muon
from seqlab.arch.optimisers import soap
from seqlab.arch.parameters import Parameter, Parameters

RATE = 0.01


def after_steps(make, backend, gradients, **settings):
    """The change in a matrix of ones, and in a vector that has the first row's gradients."""
    parameters = Parameters(backend, {"W": Parameter(*gradients[0].shape), "b": Parameter(1, 3, is_bias=True)})
    (W, b), optimiser = parameters.named.values(), make(parameters, **settings)
    W.value[...] = 1
    for gradient in gradients:
        W.gradient[...], b.gradient[...] = gradient, gradient[:1, :3]
        optimiser.step(RATE)
    return W.value - 1, b.value


def correlated_gradients(shape, steps):
    rng = np.random.default_rng(0)
    return rng.standard_normal((shape[0],) * 2) @ rng.standard_normal((steps, *shape)) * np.geomspace(1, 9, shape[1])


def with_torch(torch, make, gradients, **settings):
    W = torch.ones(gradients[0].shape, requires_grad=True)
    optimiser = make([W], lr=RATE, **settings)
    for gradient in gradients:
        W.grad = torch.tensor(gradient).float()
        optimiser.step()
    return W.detach() - 1


def test_adam_with_decay_is_pytorchs_adamw(torch, backend):
    gradients = correlated_gradients((4, 7), 20)
    expected = with_torch(torch, torch.optim.AdamW, gradients, weight_decay=0.3)
    assert_close(after_steps(Adam, backend, gradients, decay=0.3)[0], expected, 1e-4)


@pytest.mark.parametrize("shape", [(6, 21), (19, 5)])
def test_muon_is_pytorchs_on_a_matrix_and_adam_on_a_vector(torch, backend, shape):
    gradients = np.random.default_rng(0).standard_normal((12, *shape))
    settings = {"momentum": 0.9, "weight_decay": 0.3, "adjust_lr_fn": "match_rms_adamw"}
    W, b = after_steps(Muon, backend, gradients, decay=0.3)
    assert_close(W, with_torch(torch, torch.optim.Muon, gradients, **settings), 0.02)  # which works in bfloat16
    assert_close(b, after_steps(Adam, backend, gradients)[1], 1e-5)


def plain_soap(gradients, right_side=True, beta1=0.9, beta2=0.99):
    """As in the paper, which keeps the momentum in the weights' own basis."""
    W, m, v = np.zeros((3, *gradients[0].shape))
    products, bases = [0, 0], [None, np.eye(W.shape[1])]
    for t, G in enumerate(gradients):
        products = [products[0] + G @ G.T, products[1] + G.T @ G]
        if t:
            L, R = bases
            m, v = beta1 * m + (1 - beta1) * G, beta2 * v + (1 - beta2) * (L.T @ G @ R) ** 2
            W -= RATE * L @ (L.T @ m @ R / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + 1e-8)) @ R.T
        if t + 1 in soap.EARLY_REFRESHES or (t + 1) % soap.REFRESH_EVERY == 0:
            for axis in range(2 if right_side else 1):
                P, Q = products[axis], bases[axis]
                if t == 0:
                    bases[axis] = np.linalg.eigh(P)[1][:, ::-1]
                else:
                    order = np.argsort(-np.diag(Q.T @ P @ Q))
                    bases[axis], v = np.linalg.qr(P @ Q[:, order])[0], v.take(order, axis)
                products[axis] = P * beta2 ** min(t + 1, soap.REFRESH_EVERY)
    return W


def test_soap_is_a_plain_one(backend):
    gradients = correlated_gradients((6, 6), 50)
    assert_close(after_steps(SOAP, backend, gradients)[0], plain_soap(gradients), 1e-3)


def test_soap_leaves_a_long_side_plain(backend):
    gradients = correlated_gradients((4, soap.LARGEST_SIDE + 1), 25)
    assert_close(after_steps(SOAP, backend, gradients)[0], plain_soap(gradients, right_side=False), 1e-3)
