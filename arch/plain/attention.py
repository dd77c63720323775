"""Causal attention (Vaswani et al., 2017), for one head of one sequence.

    P = softmax(Q Kᵀ / √size)      Y = P V

Q, K and V have a row for each step: its query, its key and its value.
"""

import numpy as np
from numpy import ndarray


def forward(Q: ndarray, K: ndarray, V: ndarray) -> tuple[ndarray, ndarray]:
    """Return the outputs, (time, size), and the attention weights, (time, time)."""
    steps, size = Q.shape
    scores = Q @ K.T / np.sqrt(size)  # how well each query matches each key
    later = np.arange(steps)[None, :] > np.arange(steps)[:, None]
    scores[later] = -np.inf  # a step may not look at later ones

    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    P = powers / powers.sum(axis=1, keepdims=True)  # the softmax: each row sums to 1
    return P @ V, P


def backward(dY: ndarray, Q: ndarray, K: ndarray, V: ndarray, P: ndarray) -> tuple[ndarray, ...]:
    """Return the gradients for Q, K and V. There is no loop over time: every step is one product from every other."""
    dV = P.T @ dY
    dP = dY @ V.T

    # Raising one score takes weight from all the others in its row.
    d_scores = P * (dP - (dP * P).sum(axis=1, keepdims=True))

    dQ = d_scores @ K / np.sqrt(Q.shape[1])
    dK = d_scores.T @ Q / np.sqrt(Q.shape[1])
    return dQ, dK, dV
