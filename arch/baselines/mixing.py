"""Linear interpolation of language models: p(token) = Σ weight × each model's p(token)."""

import numpy as np

from seqlab.arch.backends import Array

MOST_ROUNDS, SETTLED = 1000, 1e-6


def _scaled(losses: Array) -> tuple[Array, Array]:
    """Probabilities relative to each token's highest, which cannot all underflow; and that token's lowest loss."""
    lowest = losses.min(axis=0).astype(np.float64)
    return np.exp(lowest - losses), lowest


def mixture_weights(losses: Array) -> Array:
    """The weights under which these tokens are likeliest, by expectation-maximisation. `losses`: (models, tokens)."""
    p = _scaled(losses)[0]
    weights = np.full(len(losses), 1 / len(losses))
    for _ in range(MOST_ROUNDS):
        before = weights
        weights = weights * np.mean(p / (weights @ p), axis=1)  # each model's share of the credit
        if np.abs(weights - before).max() < SETTLED:
            break
    return weights


def mixed_losses(losses: Array, weights: Array) -> Array:
    p, lowest = _scaled(losses)
    return lowest - np.log(weights @ p)
