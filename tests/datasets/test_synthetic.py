import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqlab.datasets import SYNTHETIC, Adding, Copy, Order


def solve_adding(sequence):
    return [sum(value for value, marker in sequence if marker)]


def solve_order(sequence):
    return [int("".join(str(token - 4) for token in sequence if token >= 4), 2)]


def solve_copy(sequence):
    return [token for token in sequence if token < 8]


SOLVERS = {"adding": solve_adding, "order": solve_order, "copy": solve_copy}


@pytest.mark.parametrize("name", SYNTHETIC)
@settings(max_examples=15)
@given(st.integers(0, 200), st.integers(0, 10**6))
def test_an_independent_solver_gets_every_answer_from_the_inputs(name, extra, seed):
    batch = next(SYNTHETIC[name](SYNTHETIC[name].shortest + extra).train_batches(5, seed))
    answers = np.transpose([SOLVERS[name](batch.inputs[:, b]) for b in range(5)])
    np.testing.assert_allclose(answers.ravel(), batch.targets.ravel(), rtol=1e-6)


@pytest.mark.parametrize("name", SYNTHETIC)
def test_the_trivial_baseline_is_the_best_constant_answers_score(name):
    task = SYNTHETIC[name](30)
    targets = next(task.train_batches(40_000, 0)).targets
    score = targets.var() if task.loss == "squared" else np.bincount(targets).max() / len(targets)
    assert score == pytest.approx(task.baseline, rel=0.03)


@pytest.mark.parametrize("name", SYNTHETIC)
def test_no_training_seed_replays_held_out_data(name):
    task = SYNTHETIC[name](100)
    streams = [task.read("valid"), task.read("test"), *(task.train_batches(32, seed) for seed in range(4))]
    assert len({next(stream).inputs.tobytes() for stream in streams}) == 6
    assert np.array_equal(next(task.read("test")).inputs, next(task.read("test")).inputs)


def test_signals_fall_where_the_papers_put_them():
    markers = next(Adding(100).train_batches(500, 0)).inputs[..., 1]
    assert (markers[:50].sum(0) == 1).all() and (markers[50:].sum(0) == 1).all()
    places = np.flatnonzero((next(Order(100).train_batches(500, 0)).inputs >= 4).any(axis=1))
    assert places.tolist() == [*range(10, 20), *range(50, 60)]


def test_copy_is_scored_only_on_its_answers():
    batch = next(Copy(50).train_batches(2, 0))
    assert np.flatnonzero(batch.due[:, 0]).tolist() == list(range(60, 70))
    assert batch.inputs[10:, 0].tolist() == [8] * 49 + [9] + [8] * 10
