"""The field's benchmarks. A solver that knows only the rules must get each right from the inputs alone."""

import itertools
from functools import reduce

import numpy as np
import pytest
from helpers import corpus

from seqlab.datasets import SYNTHETIC
from seqlab.datasets.metrics import Answers


def examples(task, count=5):
    """Each sequence's inputs, the steps at which answers are due, and those answers."""
    for batch in (*itertools.islice(task.train_batches(3, 0), 40), *itertools.islice(task.read("test"), count)):
        answers = np.zeros(batch.due.shape, int)
        answers[batch.due] = batch.targets
        for inputs, due, own in zip(batch.inputs.T, batch.due.T, answers.T):
            yield inputs.tolist(), np.flatnonzero(due).tolist(), own[due].tolist()


def run_stack(tokens):
    stack = []
    for token in tokens:
        stack = stack[:-1] if token == 2 else [*stack, {0: 0, 1: 1, 3: 0, 4: 1}[token]]
    return [*reversed(stack), 2]


SOLVERS = {
    "parity-check": lambda bits: [bits.count(1) % 2],
    "cycle": lambda moves: [(moves.count(2) - moves.count(0)) % 5],
    "modular": lambda tokens: [eval("".join("01234+-*"[token] for token in tokens)) % 5],
    "stack": run_stack,
    "reverse-string": lambda bits: list(reversed(bits)),
    "duplicate": lambda bits: 2 * bits,
    "odds-first": lambda bits: [bit for _, bit in sorted(enumerate(bits), key=lambda pair: pair[0] % 2)],
}


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_gets_each_formal_language_right(name):
    task = SYNTHETIC[name](12)
    for inputs, due, answers in examples(task):
        given = [token for token in inputs if token != task.vocabulary - 1]
        assert answers == SOLVERS[name](given) and due == list(range(len(given), len(given) + len(answers)))


@pytest.mark.parametrize("name", SOLVERS)
def test_no_constant_answer_beats_the_baseline_and_training_is_shorter_than_testing(name):
    task = SYNTHETIC[name](40)
    right = np.concatenate([batch.targets for batch in task.read("test")])
    best = max(
        task.measure("test", Answers(right, np.full_like(right, n), right))["accuracy"] for n in range(task.outputs)
    )
    assert best == pytest.approx(task.baseline, abs=0.04)
    lengths = [
        (batch.inputs[:, 0] != task.vocabulary - 1).sum() for batch in itertools.islice(task.train_batches(1, 0), 300)
    ]
    assert min(lengths) == 1 and max(lengths) in (39, 40) and task.lengths["test"][::27] == range(41, 501, 459)


def test_each_length_counts_the_same():
    task = SYNTHETIC["duplicate"](4, longest_test=50, test_every=45)
    short, long = (batch.targets for batch in task.read("test"))
    right = np.concatenate([short, long])
    assert task.measure("test", Answers(right, np.concatenate([short, 1 - long]), right))["accuracy"] == 0.5


@pytest.mark.parametrize("symbols", [2, 3, 5])
def test_a_solver_gets_the_permutations_right_and_repeating_the_input_scores_the_baseline(symbols):
    task, orders = SYNTHETIC["permutations"](6, symbols), list(itertools.permutations(range(symbols)))
    for inputs, _, answers in examples(task, 1):
        end = reduce(lambda things, order: tuple(things[n] for n in order), (orders[n] for n in inputs))
        assert orders[answers[-1]] == end and answers[0] == inputs[0]
    repeated = np.mean([np.mean(batch.inputs.ravel() == batch.targets) for batch in task.read("test")])
    assert len(inputs) == 60 and repeated == pytest.approx(task.baseline, abs=0.01)


@pytest.mark.parametrize(("pairs", "tokens"), [(4, 8192), (16, 64)])
def test_a_solver_gets_mqar_right_and_ignoring_the_keys_scores_the_baseline(pairs, tokens):
    task, hits, nearest = SYNTHETIC["mqar"](64, pairs, tokens), [], []
    for inputs, due, answers in examples(task, 32):
        stored = dict(zip(inputs[: 2 * pairs : 2], inputs[1 : 2 * pairs : 2]))
        assert len(set(stored.values())) == pairs and max(stored) < tokens // 2 <= min(stored.values())
        assert [stored[inputs[step]] for step in due] == answers and sorted(answers) == sorted(stored.values())
        assert sum(token in stored for token in inputs) == 2 * pairs
        hits += [answer == value for answer, value in zip(answers, stored.values())]  # replayed in the stored order
        nearest.append((2 * pairs in due, 62 in due))
    assert np.mean(hits) == pytest.approx(task.baseline, abs=0.02)
    first, last = np.mean(nearest, axis=0)
    assert first > 8 * last or pairs == 16  # which fill every place


@pytest.mark.parametrize(
    ("name", "pieces", "frames", "baseline"), [("jsb", 77, 4725, 11.09), ("nottingham", 170, 44_463, 10.26)]
)
def test_the_music_has_its_published_counts(name, pieces, frames, baseline):
    task = corpus(name)
    assert sum(len(batch.targets) for batch in task.read("test")) == frames - pieces
    assert task.baseline == pytest.approx(baseline, abs=0.02)
    batch = next(task.train_batches(1, 0))
    assert np.array_equal(batch.inputs[1:, 0], batch.targets[:-1])


def test_permuted_mnist_has_the_same_pixels_in_another_order():
    plain, permuted = (next(corpus(name).read("test")) for name in ("smnist", "psmnist"))
    assert plain.inputs.shape == (784, 32, 1) and plain.targets[:5].tolist() == permuted.targets[:5].tolist() == [
        7,
        2,
        1,
        0,
        4,
    ]
    assert not np.allclose(plain.inputs, permuted.inputs)
    assert np.allclose(np.sort(plain.inputs, axis=0), np.sort(permuted.inputs, axis=0), atol=1e-2)


def test_growth_makes_only_the_first_training_batches_easier():
    mqar, permutations = SYNTHETIC["mqar"](32, 7, 64, growth=2), SYNTHETIC["permutations"](4, 3, growth=2)
    for task, answers in ((mqar, [2, 2, 4, 4, 7, 7, 7]), (permutations, [2, 2, 3, 3, 4, 4, 4])):
        assert [len(batch.targets) for batch in itertools.islice(task.train_batches(1, 0), 7)] == answers
