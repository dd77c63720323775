"""Interpolated, modified Kneser-Ney smoothing (Chen and Goodman, 1998), with no count cut-offs.

    p(w | context) = (count(context w) − D) / count(context ·) + γ(context) p(w | shorter context)

D depends on whether the count is 1, 2 or more, and γ hands on what the discounts took. Below the highest order, an
n-gram's count is the number of different words seen before it. A context stops at the start of its sentence.

An n-gram's key is (the id of its last n − 1 words, its first word), and its id is its key's place in a sorted table.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqlab.arch.backends import Array
from seqlab.arch.baselines.counted import Counted
from seqlab.arch.models.network import Examples

NONE = -1  # before the start of a sentence; or an n-gram that was never seen
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # where a text is too small to estimate them from


def _discounts(counts: Array) -> Array:
    """D for a count of 0, 1, 2, and 3 or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)  # how many n-grams have each count
    if n[1:5].all():
        y = n[1] / (n[1] + 2 * n[2])
        discounts = np.array([0, *(c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3))])
        if (discounts[1:] > 0).all():
            return discounts
    return np.array(FALLBACK_DISCOUNTS)


class KneserNey(Counted):
    """As the last token of a context, `sentence_end` stands for the start of the next sentence."""

    def __init__(self, vocabulary: int, order: int, sentence_end: int | None) -> None:
        self.vocabulary, self.order, self.sentence_end = vocabulary, order, sentence_end
        self._history = np.full(order - 1, NONE, np.int32)

    def fit(self, batches: Iterable[Examples]) -> None:
        inputs, words = (np.concatenate(part) for part in zip(*((b.inputs.ravel(), b.targets) for b in batches)))
        self.tables = {"keys1": np.arange(self.vocabulary)}
        ids = words.astype(np.int64)
        context_ids = np.zeros(len(words), np.int64)
        contexts = self._contexts(inputs, continues=False)
        for n in range(1, self.order + 1):
            before = next(contexts, np.full(len(words), NONE))  # the word that would lengthen each n-gram
            grows = before != NONE
            size = len(self.tables[f"keys{n}"])
            longer, longer_ids = np.unique(ids[grows] * self.vocabulary + before[grows], return_inverse=True)
            counts = np.bincount(longer // self.vocabulary, minlength=size)
            counts += np.bincount(ids[~grows & (ids != NONE)], minlength=size)  # nothing can come before these
            context_of = np.zeros(size, np.int64)
            context_of[ids[ids != NONE]] = context_ids[ids != NONE]
            self._estimate(n, counts, context_of)
            if n < self.order:
                self.tables[f"keys{n + 1}"], ids[grows], ids[~grows] = longer, longer_ids, NONE
                keys = context_ids[grows] * self.vocabulary + before[grows]
                self.tables[f"contexts{n + 1}"], context_ids[grows] = np.unique(keys, return_inverse=True)

    def _estimate(self, n: int, counts: Array, context_of: Array) -> None:
        taken = _discounts(counts)[np.minimum(counts, 3)]
        totals = np.bincount(context_of, counts)
        self.tables[f"p{n}"] = (counts - taken) / totals[context_of]
        self.tables[f"gamma{n}"] = np.bincount(context_of, taken) / totals

    def _contexts(self, inputs: Array, continues: bool) -> Iterator[Array]:
        """For each position, the token one back, then two back, and so on; NONE beyond the sentence's start."""
        history = self._history if continues else np.full(self.order - 1, NONE, np.int32)
        stream = np.concatenate([history, inputs])
        self._history = stream[len(inputs) :]
        windows = sliding_window_view(stream, self.order)
        ended = np.zeros(len(inputs), bool)
        contexts = []
        for back in range(1, self.order):
            contexts.append(np.where(ended, NONE, windows[:, -back]))
            ended |= windows[:, -back] == self.sentence_end
        return iter(contexts)

    def _find(self, table: str, ids: Array, before: Array) -> Array:
        keys = ids * self.vocabulary + before
        known = self.tables[table]
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where((ids != NONE) & (before != NONE) & (known[places] == keys), places, NONE)

    def _p(self, contexts: Iterable[Array], words: Array) -> Array:
        tables = self.tables
        ids = words.astype(np.int64)
        context_ids = np.zeros(1, np.int64)
        p = tables["p1"][ids] + tables["gamma1"][0] / self.vocabulary
        for n, before in enumerate(contexts, 2):
            if len(tables[f"keys{n}"]):
                ids = self._find(f"keys{n}", ids, before)
                context_ids = self._find(f"contexts{n}", context_ids, before)
                discounted = np.where(ids == NONE, 0, tables[f"p{n}"][ids])
                p = np.where(context_ids == NONE, p, discounted + tables[f"gamma{n}"][context_ids] * p)
        return p

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        """Each token's loss, and no answers. The batch is one stream."""
        return -np.log(self._p(self._contexts(batch.inputs.ravel(), batch.continues), batch.targets)), np.empty(0)

    def probabilities(self, batch: Examples) -> Array:
        contexts = (before[:, None] for before in self._contexts(batch.inputs.ravel(), batch.continues))
        return np.broadcast_to(self._p(contexts, np.arange(self.vocabulary)), (len(batch.inputs), self.vocabulary))
