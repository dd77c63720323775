"""The delta rule of DeltaNet (Schlag et al., 2021), for one head of one sequence.

    S(t) = S(t − 1) + β(t) k(t) (v(t) − S(t − 1)ᵀ k(t))ᵀ      y(t) = S(t)ᵀ q(t)

The state S is a (keys × values) matrix. Q, K and V have a row for each step, and each key has length 1.
"""

import numpy as np
from numpy import ndarray


def forward(Q: ndarray, K: ndarray, V: ndarray, beta: ndarray) -> tuple[ndarray, ndarray]:
    """Return the outputs, (time, values), and every state, (time + 1, keys, values)."""
    Y, S = np.empty_like(V), np.zeros((len(V) + 1, K.shape[1], V.shape[1]))
    for t in range(len(V)):
        error = V[t] - K[t] @ S[t]  # the value, less what its key finds now
        S[t + 1] = S[t] + beta[t] * np.outer(K[t], error)
        Y[t] = Q[t] @ S[t + 1]
    return Y, S


def backward(dY: ndarray, Q: ndarray, K: ndarray, V: ndarray, beta: ndarray, S: ndarray) -> tuple[ndarray, ...]:
    """Return the gradients for Q, K, V and beta."""
    dQ, dK, dV, d_beta = np.zeros_like(Q), np.zeros_like(K), np.zeros_like(V), np.zeros_like(beta)
    dS = np.zeros_like(S[0])
    for t in reversed(range(len(V))):
        dQ[t] = S[t + 1] @ dY[t]
        dS += np.outer(Q[t], dY[t])

        error = V[t] - K[t] @ S[t]
        d_error = beta[t] * (K[t] @ dS)
        d_beta[t] = K[t] @ dS @ error
        dV[t] = d_error
        dK[t] = beta[t] * (dS @ error) - S[t] @ d_error  # the key both writes and reads
        dS -= np.outer(K[t], d_error)
    return dQ, dK, dV, d_beta
