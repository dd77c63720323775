"""Beam search: keep the few likeliest hypotheses, and extend each by every word. A beam of one is greedy decoding."""

from collections.abc import Callable

import numpy as np

from seqlab.arch.backends import Array, Indices


def beam_search(
    next_words: Callable[[Indices, Indices], Array], batch: int, beam: int, end: int, longest: Indices
) -> list[Array]:
    """The likeliest output for each sequence, without its end token. Each has its own `longest`.

    Row b × beam + k is sequence b's k-th hypothesis, a partial output. `next_words(parents, words)` makes each row a
    copy of its parent with one more word, and returns the probabilities of the word after that. Hypotheses compete on
    their mean log probability, since the total would favour stopping early.
    """
    rows = np.arange(batch * beam)
    parents = rows
    written = np.full((len(rows), 1), end)
    totals = np.where(rows % beam, -np.inf, 0.0)
    lengths = np.zeros(len(rows))
    finished = np.zeros(len(rows), bool)
    for step in range(longest.max()):
        p = next_words(parents, written[:, -1])
        width = min(beam, p.shape[1])
        words = p.argmax(axis=1)[:, None] if width == 1 else np.argpartition(p, -width, axis=1)[:, -width:]
        with np.errstate(divide="ignore"):
            gains = np.log(np.take_along_axis(p, words, axis=1))
        words[finished] = end
        gains[finished] = np.where(np.arange(width), -np.inf, 0)  # it stays as it is, once
        extended, lengths = totals[:, None] + gains, lengths + ~finished
        best = np.argsort(-(extended / lengths[:, None]).reshape(batch, -1), axis=1, kind="stable")[:, :beam]
        parents = (best // width + beam * np.arange(batch)[:, None]).ravel()
        choices = best.ravel() % width
        written = np.column_stack([written[parents], words[parents, choices]])
        totals = extended[parents, choices]
        lengths = lengths[parents]
        finished = (written[:, -1] == end) | (step + 1 >= longest.repeat(beam))
        if (finished | np.isinf(totals)).all():
            break
    return [row[row != end] for row in written[::beam]]
