"""The way back through a softmax along rows."""

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.functions import Number, product


def _centred(p: Number, dp: Number, mean: Number, scale: Number) -> Number:
    return scale * p * (dp - mean)


def softmax_back(backend: Backend, buffers: Buffers, p: Array, dp: Array, scale: float = 1.0) -> None:
    """Turn `dp` into the gradient of the scores. Raising one probability lowers the rest, hence the mean."""
    mean = buffers.get("softmax mean", len(p), 1)
    backend.row_sums(product, (p, dp), (mean,))
    backend.map(_centred, (p, dp, mean), (dp,), scale)
