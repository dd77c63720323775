"""A feed-forward network with one hidden layer, which chooses among classes.

h = tanh(x W + b)      p = softmax(h V + c)      loss = −log p(right class)
"""

import numpy as np
from numpy import ndarray


def forward(x: ndarray, W: ndarray, b: ndarray, V: ndarray, c: ndarray) -> tuple[ndarray, ndarray]:
    """x is (batch, features). Return the hidden layer, and each class's probability."""
    h = np.tanh(x @ W + b)  # (batch, hidden)
    scores = h @ V + c  # (batch, classes)
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))  # the same softmax, and exp cannot overflow
    return h, powers / powers.sum(axis=1, keepdims=True)


def loss(p: ndarray, right: ndarray) -> float:
    """The mean over the batch. `right` has each example's class."""
    return -np.log(p[np.arange(len(p)), right]).mean()


def backward(x: ndarray, h: ndarray, p: ndarray, right: ndarray, V: ndarray) -> tuple[ndarray, ...]:
    """Return the loss's gradients for W, b, V and c, by the chain rule from the last layer to the first."""
    d_scores = p.copy()
    d_scores[np.arange(len(p)), right] -= 1
    d_scores /= len(p)
    dV = h.T @ d_scores
    dc = d_scores.sum(axis=0)

    dh = d_scores @ V.T
    da = dh * (1 - h**2)  # a = x W + b, and the slope of tanh at a is 1 − h²
    dW = x.T @ da
    db = da.sum(axis=0)
    return dW, db, dV, dc
