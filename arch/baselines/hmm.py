"""A hidden Markov tagger: p(words, tags) = Π p(tag | tag before) p(word | tag), decoded by Viterbi's algorithm."""

from collections.abc import Iterable

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.baselines.counted import Counted, real_steps
from seqlab.arch.models.network import Examples

SMOOTHING = 0.001  # added to every count; little is needed, as unknown words have counts of their own


def _log_shares(counts: Array, axis: int) -> Array:
    smoothed = counts + SMOOTHING
    return np.log(smoothed / smoothed.sum(axis, keepdims=True))


class HiddenMarkov(Counted):
    def __init__(self, vocabulary: int, tags: int) -> None:
        self.vocabulary, self.tags = vocabulary, tags

    def fit(self, batches: Iterable[Examples]) -> None:
        edge = self.tags  # one more state, for the start and the end of a sentence
        moves, emissions = np.zeros((edge + 1, edge + 1)), np.zeros((self.vocabulary, edge))
        for batch in batches:
            real = real_steps(batch)
            path = np.full((len(real) + 2, real.shape[1]), edge)
            path[1:-1][real] = batch.targets
            np.add.at(moves, (path[:-1], path[1:]), (path[:-1] != edge) | (path[1:] != edge))
            np.add.at(emissions, (batch.inputs[real], batch.targets), 1)
        self.tables = {"moves": _log_shares(moves, 1), "emissions": _log_shares(emissions, 0)}

    def viterbi(self, words: Array) -> Array:
        """The likeliest tags of one sentence."""
        moves = self.tables["moves"]
        emissions = self.tables["emissions"][words]
        best = moves[-1, :-1] + emissions[0]  # log p of the best path that ends in each tag
        came_from = []
        for emission in emissions[1:]:
            paths = best[:, None] + moves[:-1, :-1]
            came_from.append(paths.argmax(axis=0))
            best = paths.max(axis=0) + emission
        tags = [np.argmax(best + moves[:-1, -1])]
        for pointers in reversed(came_from):
            tags.append(pointers[tags[-1]])
        return np.array(tags[::-1])

    def probabilities(self, batch: Examples) -> Array:
        """1 on the likeliest path."""
        real = real_steps(batch)
        tags = np.zeros(batch.inputs.shape, np.intp)
        for b, length in enumerate(real.sum(axis=0)):
            tags[:length, b] = self.viterbi(batch.inputs[:length, b])
        return np.eye(self.tags)[tags[real]]
