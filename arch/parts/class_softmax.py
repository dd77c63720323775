"""A softmax in two levels (Goodman, 2001): p(word) = p(its class) × p(word | class).

A token costs the number of classes plus the size of one class, instead of the whole vocabulary. Classes are bins of
equal total frequency (Mikolov et al., 2011), so the commonest words have a class each and need no second level.
"""

from collections.abc import Iterator

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices, Scalar
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.heads import Head, SoftmaxHead, checked_classes


def frequency_bins(frequencies: Array, classes: int) -> list[Indices]:
    """The words of each class, commonest first."""
    ranked = np.argsort(-frequencies, kind="stable")
    reached = np.cumsum(frequencies[ranked]) / frequencies.sum()
    stops = [0]
    for n in range(1, classes):
        stops.append(max(stops[-1] + 1, int(np.searchsorted(reached, n / classes, side="right")) + 1))
    return [words for words in np.split(ranked, stops[1:]) if len(words)]


class ClassSoftmaxHead(Head):
    def __init__(self, backend: Backend, input_size: int, frequencies: Array, classes: int) -> None:
        self.backend = backend
        self.buffers = Buffers(backend)
        self.outputs = len(frequencies)
        self.bins = frequency_bins(frequencies, min(classes, self.outputs))
        self.class_of, self.place = np.empty((2, self.outputs), np.intp)
        for n, words in enumerate(self.bins):
            self.class_of[words] = n
            self.place[words] = np.arange(len(words))
        self.top = SoftmaxHead(backend, input_size, len(self.bins))
        self.within = {n: SoftmaxHead(backend, input_size, len(w)) for n, w in enumerate(self.bins) if len(w) > 1}

    def parameters(self) -> dict[str, Parameter]:
        named = prefixed("classes", self.top.parameters())
        for n, head in self.within.items():
            named |= prefixed(f"class{n}", head.parameters())
        return named

    def initialise(self, rng: np.random.Generator, prior: Array | None) -> None:
        self.top.initialise(rng, None if prior is None else np.bincount(self.class_of, prior))
        for n, head in self.within.items():
            head.initialise(rng, None if prior is None else prior[self.bins[n]] / prior[self.bins[n]].sum())

    def numbers_held(self, answers: int) -> int:
        return answers * (2 * len(self.bins) + 4 * self.outputs // len(self.bins) + 2 * self.top.dense.W.shape[0])

    def check(self, targets: Array, answers: int) -> Array:
        return checked_classes(targets, answers, self.outputs)

    def learn(self, features: Array, targets: Array, d_features: Array, weight: float) -> Scalar:
        total = self.top.learn(features, self.class_of[targets], d_features, weight)
        order, ordered = self._by_class(features, targets)
        d_ordered = self.buffers.zeros("d_ordered", *features.shape)
        places = self.place[targets[order]]
        for head, rows in self._second_level(targets):
            if rows.start < rows.stop:
                total = total + head.learn(ordered[rows], places[rows], d_ordered[rows], weight)
            else:
                for parameter in head.parameters().values():
                    parameter.gradient.fill(0)
        self.backend.scatter_add(d_ordered, order, d_features)
        return total

    def evaluate(self, features: Array, targets: Array) -> tuple[Array, Array]:
        """The answers are left out: finding the likeliest word would cost the whole vocabulary."""
        losses, _ = self.top.evaluate(features, self.class_of[targets])
        order, ordered = self._by_class(features, targets)
        for head, rows in self._second_level(targets):
            if rows.start < rows.stop:
                losses[order[rows]] += head.evaluate(ordered[rows], self.place[targets[order[rows]]])[0]
        return losses, np.empty(0, np.intp)

    def predict(self, features: Array) -> Array:
        return self.probabilities(features).argmax(axis=1)

    def probabilities(self, features: Array) -> Array:
        p = self.top.probabilities(features)[:, self.class_of]
        for n, head in self.within.items():
            p[:, self.bins[n]] *= head.probabilities(features)
        return p

    def _by_class(self, features: Array, targets: Array) -> tuple[Indices, Array]:
        order = np.argsort(self.class_of[targets], kind="stable")
        ordered = self.buffers.get("ordered", *features.shape)
        self.backend.gather(features, order, ordered)
        return order, ordered

    def _second_level(self, targets: Array) -> Iterator[tuple[SoftmaxHead, slice]]:
        """Each class's softmax, with its rows of the features once they are ordered by class."""
        stops = [0, *np.bincount(self.class_of[targets], minlength=len(self.bins)).cumsum().tolist()]
        return ((head, slice(stops[n], stops[n + 1])) for n, head in self.within.items())
