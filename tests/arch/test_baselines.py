import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from seqlab.arch.baselines import HiddenMarkov, KneserNey
from seqlab.arch.baselines.mixing import mixed_losses, mixture_weights
from seqlab.datasets import Batch

END = 0


def stream(tokens):
    return Batch(np.concatenate([[END], tokens[:-1]])[:, None], tokens)


def ngrams(tokens, order):
    sentence = ["start"]
    for token in tokens.tolist():
        sentence.append(token)
        yield tuple(sentence[-order:])
        sentence = ["start"] if token == END else sentence


def naive_kneser_ney(tokens, order, vocabulary):
    counts = Counter(ngrams(tokens, order))
    for n in range(order, 1, -1):
        counts.update([gram[1:] for gram in counts if len(gram) == n])

    def discount(gram):
        n, c = Counter(count for other, count in counts.items() if len(other) == len(gram)), min(counts[gram], 3)
        return c and c - (c + 1) * n[1] / (n[1] + 2 * n[2]) * n[c + 1] / n[c]

    discounts = {(len(gram), min(count, 3)): gram for gram, count in counts.items()}
    discounts = {key: discount(gram) for key, gram in discounts.items()}

    def p(gram):
        if not gram:
            return 1 / vocabulary
        siblings = [count for other, count in counts.items() if other[:-1] == gram[:-1]]
        if not siblings:
            return p(gram[1:])
        own = counts[gram] - discounts.get((len(gram), min(counts[gram], 3)), 0)
        return (own + sum(discounts[len(gram), min(count, 3)] for count in siblings) * p(gram[1:])) / sum(siblings)

    return p


def test_kneser_ney_matches_a_naive_one_in_any_pieces():
    tokens = np.random.default_rng(0).zipf(1.4, 4100) % 400
    tokens[tokens == 3] = END
    model, p = KneserNey(400, 3, END), naive_kneser_ney(tokens[:4000], 3, 400)
    model.fit([stream(tokens[:4000])])
    inputs, targets, *_ = stream(tokens[4000:])
    losses = [
        model.evaluate(Batch(inputs[at : at + 7], targets[at : at + 7], continues=at > 0))[0] for at in range(0, 100, 7)
    ]
    np.testing.assert_allclose(np.exp(-np.concatenate(losses)), [p(gram) for gram in ngrams(targets, 3)])


@settings(max_examples=40)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(1, 6), st.sampled_from([END, None]))
def test_kneser_ney_gives_a_distribution_in_every_context(tokens, order, end):
    model = KneserNey(6, order, end)
    model.fit([stream(np.array(tokens))])
    p = model.probabilities(stream(np.array([*tokens, 5, *tokens[::-1]])))
    assert (p > 0).all() and np.allclose(p.sum(axis=1), 1)


def test_viterbi_finds_the_likeliest_of_all_paths():
    rng, model = np.random.default_rng(0), HiddenMarkov(4, 3)
    model.fit([Batch(rng.integers(0, 4, (3, 6)), rng.integers(0, 3, 14), np.array([3, 1, 3, 2, 3, 2]))])
    moves, emissions = model.tables["moves"], model.tables["emissions"]
    assert np.allclose(np.exp(moves).sum(axis=1), 1) and np.exp(moves[3, 3]) < 0.001
    for words in rng.integers(0, 4, (10, 5)):

        def log_p(tags, words=words):
            return moves[[3, *tags], [*tags, 3]].sum() + emissions[words, list(tags)].sum()

        assert log_p(model.viterbi(words)) == pytest.approx(max(map(log_p, itertools.product(range(3), repeat=5))))


def test_mixture_weights_are_those_that_scipy_finds():
    losses = np.random.default_rng(0).exponential([[2], [3]], (2, 500))
    best = minimize_scalar(lambda w: -np.log([w, 1 - w] @ np.exp(-losses)).mean(), bounds=(0, 1))
    weights = mixture_weights(losses)
    assert weights[0] == pytest.approx(best.x, abs=1e-3) and mixed_losses(losses, weights).mean() == pytest.approx(
        best.fun
    )
