import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqlab.datasets import SYNTHETIC


def solve_adding(sequence):
    return [sum(value for value, marker in sequence if marker)]


def solve_order(sequence):
    return [int("".join(str(token - 4) for token in sequence if token >= 4), 2)]


def solve_copy(sequence):
    return [token for token in sequence if token < 8]


def solve_recall(sequence):
    table = dict(zip(sequence[0:8:2], sequence[1:8:2]))
    return [table[key] for key in sequence[-4:]]


# The grammar as its automaton: state → letter → next state.
REBER = [{"B": 1}, {"T": 2, "P": 3}, {"S": 2, "X": 4}, {"T": 3, "V": 5}, {"X": 3, "S": 6}, {"P": 4, "V": 6}, {"E": 7}]


def solve_reber(sequence):
    outer, kind, *inner = ("TPBSXVE"[token] for token in sequence)
    assert outer == "B" and functools.reduce(lambda state, letter: REBER[state][letter], inner, 0) == 7
    return ["TP".index(kind)]


def solve_mackey_glass(sequence, lag):
    x = sequence[:, 0].tolist()
    for _ in range(lag):
        x.append(0.9 * x[-1] + 0.2 * x[-18] / (1 + x[-18] ** 10))
    return x[-1:]


SOLVERS = {
    "adding": solve_adding,
    "multiplication": lambda sequence: [math.prod(value for value, marker in sequence if marker)],
    "order": solve_order,
    "order3": solve_order,
    "copy": solve_copy,
    "selective-copy": solve_copy,
    "recall": solve_recall,
    "induction": lambda sequence: [sequence[sequence.tolist().index(sequence[-1]) + 1]],
    "parity": lambda sequence: [functools.reduce(int.__xor__, sequence.tolist())],
    "reber": solve_reber,
}


@pytest.mark.parametrize("name", [*SOLVERS, "mackey-glass"])
@settings(max_examples=15)
@given(st.integers(0, 200), st.integers(0, 10**6))
def test_an_independent_solver_gets_every_answer_from_the_inputs(name, extra, seed):
    batch = next(SYNTHETIC[name](SYNTHETIC[name].shortest + extra).train_batches(5, seed))
    solve = (SOLVERS | {"mackey-glass": functools.partial(solve_mackey_glass, lag=1 + extra)})[name]
    answers = np.transpose(
        [solve(batch.inputs[: None if batch.lengths is None else batch.lengths[b], b]) for b in range(5)]
    )
    np.testing.assert_allclose(answers.ravel(), batch.targets.ravel(), rtol=1e-6)


@pytest.mark.parametrize("pairs", [2, 4])
def test_recalls_baseline_is_what_replaying_the_values_scores(pairs):
    task = SYNTHETIC["recall"](5, symbols=pairs)
    batch = next(task.train_batches(20_000, 0))
    assert np.mean(batch.inputs[1 : 2 * pairs : 2].ravel() == batch.targets) == pytest.approx(task.baseline, abs=0.01)


@pytest.mark.parametrize("lag", [1, 17, 100])
def test_neither_the_last_value_nor_a_constant_beats_mackey_glasss_baseline(lag):
    task = SYNTHETIC["mackey-glass"](lag)

    def least_error(batches):
        lasts = np.concatenate([batch.inputs[-1, :, 0] for batch in batches])
        targets = np.concatenate([batch.targets for batch in batches])
        return min(np.mean((targets - lasts) ** 2), targets.var())

    assert least_error(list(task.read("test"))) == pytest.approx(task.baseline)
    assert least_error([next(task.train_batches(5000, 0))]) == pytest.approx(task.baseline_on_validation, rel=0.15)


@pytest.mark.parametrize("name", sorted(SOLVERS.keys() - {"recall"}))
def test_the_trivial_baseline_is_the_best_constant_answers_score(name):
    task = SYNTHETIC[name](30)
    targets = next(task.train_batches(20_000, 0)).targets
    score = targets.var() if task.loss == "squared" else np.bincount(targets).max() / len(targets)
    assert score == pytest.approx(task.baseline, rel=0.05)


@pytest.mark.parametrize("name", SYNTHETIC)
def test_no_training_seed_replays_held_out_data(name):
    task = SYNTHETIC[name](100)
    streams = [task.read("valid"), task.read("test"), *(task.train_batches(32, seed) for seed in range(4))]
    assert len({next(stream).inputs.tobytes() for stream in streams}) == 6
    assert np.array_equal(next(task.read("test")).inputs, next(task.read("test")).inputs)


def test_signals_fall_where_the_papers_put_them():
    markers = next(SYNTHETIC["adding"](100).train_batches(500, 0)).inputs[..., 1]
    assert (markers[:50].sum(0) == 1).all() and (markers[50:].sum(0) == 1).all()
    places = np.flatnonzero((next(SYNTHETIC["order"](100).train_batches(500, 0)).inputs >= 4).any(axis=1))
    assert places.tolist() == [*range(10, 20), *range(50, 60)]


def test_copy_is_scored_only_on_its_answers():
    batch = next(SYNTHETIC["copy"](50).train_batches(2, 0))
    assert np.flatnonzero(batch.due[:, 0]).tolist() == list(range(60, 70))
    assert batch.inputs[10:, 0].tolist() == [8] * 49 + [9] + [8] * 10
