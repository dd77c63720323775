"""The LSTM (Hochreiter and Schmidhuber, 1997; Gers et al., 2000), with backpropagation through time.

The columns of W, U and b are four blocks: the input gate i, the forget gate f, the candidate g and the output gate o.
"""

import numpy as np
from numpy import ndarray


def sigmoid(z: ndarray) -> ndarray:
    return 1 / (1 + np.exp(-z))


def forward(x: ndarray, h: ndarray, c: ndarray, W: ndarray, U: ndarray, b: ndarray) -> tuple[ndarray, list[tuple]]:
    """x is (time, batch, features), and h and c are the first states. Return the outputs, and a tape of every step."""
    outputs, tape = [], []
    for t in range(len(x)):
        zi, zf, zg, zo = np.split(x[t] @ W + h @ U + b, 4, axis=1)  # each (batch, hidden)
        i, f, g, o = sigmoid(zi), sigmoid(zf), np.tanh(zg), sigmoid(zo)
        h_before, c_before = h, c
        c = f * c_before + i * g
        h = o * np.tanh(c)
        outputs.append(h)
        tape.append((h_before, c_before, i, f, g, o, c))
    return np.array(outputs), tape


def backward(dy: ndarray, x: ndarray, tape: list[tuple], W: ndarray, U: ndarray) -> tuple[ndarray, ...]:
    """dy is the loss's own gradient for the outputs. Return the gradients for x, W, U and b."""
    dx, dW, dU, db = np.zeros_like(x), np.zeros_like(W), np.zeros_like(U), np.zeros(U.shape[1])
    dh_later, dc_later = np.zeros_like(dy[0]), np.zeros_like(dy[0])
    for t in reversed(range(len(x))):
        h_before, c_before, i, f, g, o, c = tape[t]
        dh = dy[t] + dh_later
        dc = dc_later + dh * o * (1 - np.tanh(c) ** 2)
        dzi = dc * g * i * (1 - i)
        dzf = dc * c_before * f * (1 - f)
        dzg = dc * i * (1 - g**2)
        dzo = dh * np.tanh(c) * o * (1 - o)
        dz = np.hstack([dzi, dzf, dzg, dzo])

        dW += x[t].T @ dz
        dU += h_before.T @ dz
        db += dz.sum(axis=0)
        dx[t] = dz @ W.T
        dh_later = dz @ U.T
        dc_later = dc * f  # no matrix and no squashing: while f is near 1, the gradient reaches the past whole
    return dx, dW, dU, db
