"""The RNN (Elman, 1990), with backpropagation through time.

a(t) = x(t) W + h(t − 1) U + b      h(t) = tanh(a(t))
"""

import numpy as np
from numpy import ndarray


def forward(x: ndarray, first_h: ndarray, W: ndarray, U: ndarray, b: ndarray) -> ndarray:
    """x is (time, batch, features). Return every state, (time + 1, batch, hidden): h[t + 1] has read x[t]."""
    h = np.empty((len(x) + 1, *first_h.shape))
    h[0] = first_h
    for t in range(len(x)):
        h[t + 1] = np.tanh(x[t] @ W + h[t] @ U + b)
    return h


def backward(dy: ndarray, x: ndarray, h: ndarray, W: ndarray, U: ndarray) -> tuple[ndarray, ...]:
    """dy[t] is the loss's own gradient for the output h[t + 1]. Return the gradients for x, W, U and b."""
    dx, dW, dU, db = np.zeros_like(x), np.zeros_like(W), np.zeros_like(U), np.zeros(len(U))
    from_later = np.zeros_like(h[0])
    for t in reversed(range(len(x))):
        dh = dy[t] + from_later  # a state is both this step's output and the next step's input
        da = dh * (1 - h[t + 1] ** 2)

        # Every step used the same weights, so their gradients add up over time.
        dW += x[t].T @ da
        dU += h[t].T @ da
        db += da.sum(axis=0)

        dx[t] = da @ W.T
        from_later = da @ U.T  # this product, once a step, is what makes gradients vanish or explode
    return dx, dW, dU, db
