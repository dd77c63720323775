import numpy as np
import pytest
from helpers import assert_close, peak_of

from seqlab import arch
from seqlab.arch.bodies import segments
from seqlab.arch.cells import CELLS
from seqlab.datasets import Batch
from seqlab.settings.resolve import complete


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(segments, "FEWEST_STEPS", 1)


def make_model(backend, name, readout, budget, dropout=0.0):
    body = arch.RecurrentBody(backend, CELLS[name](), 3, 4, 2, dropout=dropout, recompute_above=budget)
    model = arch.Model(arch.Embedding(backend, 5, 3), body, arch.SoftmaxHead(backend, 4, 5), readout)
    model.initialise(np.random.default_rng(0))
    return model


@pytest.mark.parametrize("name", ["lstm", "mingru"])
@pytest.mark.parametrize(
    ("readout", "ragged", "sparse"),
    [("last", True, False), ("steps", False, False), ("steps", True, True), ("pooled", True, False)],
)
def test_recomputing_gives_the_same_gradients(backend, short_segments, name, readout, ragged, sparse):
    rng, lengths = np.random.default_rng(0), np.array([11, 2, 7]) if ragged else None
    due = np.isin(np.arange(11), [0, 1, 10])[:, None].repeat(3, 1) if sparse else None
    batch = Batch(
        rng.integers(0, 5, (11, 3)), rng.integers(0, 5, 3 if readout != "steps" else 7 if sparse else 33), lengths, due
    )
    whole, pieces = (make_model(backend, name, readout, budget) for budget in (10**9, 0))
    assert pieces.learn(batch) == pytest.approx(whole.learn(batch)) and len(pieces.body.segments.segments) == 4
    assert_close(pieces.parameters.gradients, whole.parameters.gradients, 1e-5)


def test_dropout_falls_the_same_way_when_a_segment_is_recomputed(short_segments):
    model, batch = (
        make_model(arch.get_backend("numpy"), "gru", "last", 0, 0.5),
        Batch(np.arange(18).reshape(9, 2) % 5, np.arange(2)),
    )

    def loss():
        return model.learn(batch, np.random.default_rng(1))

    before, gradient = loss(), model.parameters.gradients.copy()
    model.parameters.values += 1e-7 * gradient
    assert (loss() - before) / 1e-7 == pytest.approx(np.sum(gradient**2), 1e-4)


@pytest.mark.parametrize("task", ["adding", "copy"])
def test_past_the_budget_memory_grows_with_the_root_of_the_length(task):
    def peak(length):
        settings = complete(
            {"arch": "lstm", "task": task, "length": length, "hidden": 128, "batch": 4, "recompute_above": 10**6}
        )
        measured = peak_of(settings)
        assert measured < settings.bytes_needed()
        return measured

    assert peak(16 * 1024) < 4 * peak(1024)
