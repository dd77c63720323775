"""A learnt switch between generating a word and pointing at one in the source (Gulcehre et al., 2016).

    p(word) = g × softmax(word) + (1 − g) × the attention on every place where the source has that word

Both ways count towards a word's probability, as in See, Liu and Manning (2017), so the switch needs no labels.
"""

import numpy as np

from seqlab.arch.backends import Array, Backend, Scalar
from seqlab.arch.functions import Number, exp, log, product, sigmoid, total
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense
from seqlab.arch.parts.heads import SoftmaxHead

TINY = 1e-30  # keeps the logarithm finite where both ways have given up on a word


def _mixed(
    generating_loss: Number, known: Number, pointed: Number, switch: Number, weight: Number
) -> tuple[Number, ...]:
    """The loss; and `weight` × its gradients for the softmax's own loss, the switch, and the attention on the word."""
    g = sigmoid(switch)
    generated = known * g * exp(-generating_loss)
    p = generated + (1 - g) * pointed + TINY
    return -log(p), weight * generated / p, weight * (g - generated / p), -weight * (1 - g) / p


class PointerHead(SoftmaxHead):
    """Ids past the vocabulary are words of the source that it lacks."""

    def __init__(self, backend: Backend, input_size: int, vocabulary: int) -> None:
        super().__init__(backend, input_size, vocabulary)
        self.switch = Dense(backend, input_size, 1)

    def parameters(self) -> dict[str, Parameter]:
        return super().parameters() | prefixed("switch", self.switch.parameters())

    def initialise(self, rng: np.random.Generator, prior: Array | None) -> None:
        super().initialise(rng, prior)
        self.switch.initialise(rng)

    def learn_to_point(
        self, features: Array, targets: Array, attention: Array, sources: Array, d_features: Array, weight: float
    ) -> Scalar:
        """As `learn`. `attention` and `sources` are (answers, source); `attention` is replaced by its gradient."""
        backend = self.backend
        logits = self.dense.forward(features)
        switch = self.switch.forward(features)
        is_known = targets < self.outputs
        places = self.buffers.copy("places", sources == targets[:, None])
        known = self.buffers.copy("known", is_known[:, None])
        pointed = self.buffers.get("pointed", len(targets), 1)
        losses = self._loss(logits, targets * is_known, 1.0)
        d_generating = self.buffers.get("d_generating", len(targets), 1)
        backend.row_sums(product, (attention, places), (pointed,))
        backend.map(_mixed, (losses, known, pointed, switch), (losses, d_generating, switch, pointed), weight)

        backend.map(product, (logits, d_generating), (logits,))
        backend.map(product, (places, pointed), (attention,))
        self.dense.backward(logits, d_features)
        self.switch.backward(switch, through_switch := self.buffers.get("through_switch", *features.shape))
        backend.map(total, (d_features, through_switch), (d_features,))
        return weight * losses.sum()

    def pointing_probabilities(self, features: Array, attention: Array, sources: Array) -> Array:
        """(answers, vocabulary and more). `attention` is on the host."""
        g = sigmoid(self.backend.host(self.switch.forward(features)))
        p = np.zeros((len(g), max(self.outputs, sources.max() + 1)), self.backend.dtype)
        p[:, : self.outputs] = g * self.probabilities(features)
        np.add.at(p, (np.arange(len(p))[:, None], sources), (1 - g) * attention)
        return p
