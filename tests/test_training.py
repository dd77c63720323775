import pytest
from helpers import peak_of, python

import seqlab
from seqlab.settings.resolve import complete


def test_the_lstm_solves_adding_at_lag_1000_with_default_settings():
    record = seqlab.train("lstm", "adding", length=1000)
    assert record.status == "solved" and record.test_score < 0.01


@pytest.mark.parametrize(("length", "status"), [(10, "solved"), (60, "unsolved")])
def test_an_ffnn_solves_order_only_inside_its_window(length, status):
    assert seqlab.train("ffnn", "order", length=length, steps=300).status == status


def test_the_same_seed_gives_the_same_scores():
    first, again, other = (seqlab.train("gru", "pydoc", steps=10, dropout=0.1, seed=seed) for seed in (1, 1, 2))
    assert (first.test_score, first.curve) == (again.test_score, again.curve) != (other.test_score, other.curve)


def test_the_back_ends_train_alike():
    cpu, reference = (seqlab.train("lstm", "order", length=10, steps=20, backend=name) for name in ("cpu", "numpy"))
    assert cpu.test_score == pytest.approx(reference.test_score, abs=0.005)


def test_a_loss_that_becomes_nan_ends_the_run_as_diverged():
    record = seqlab.train("rnn", "adding", optimiser="sgd", learning_rate=1e6, clip=0)
    assert (record.status, record.test_score) == ("diverged", None) and record.steps < 20


def test_parameters_are_counted_with_one_bias(torch):
    peer = sum(parameter.numel() for parameter in torch.nn.LSTM(2, 10).parameters())
    assert seqlab.train("lstm", "adding", hidden=10, steps=1).params == peer - 4 * 10 + 11


@pytest.mark.parametrize("arch", ["ffnn", "rnn", "lstm", "gru"])
def test_a_parameter_budget_is_met_and_the_memory_estimate_covers_the_peak(arch):
    record = seqlab.train(arch, "pydoc", params=30_000, steps=1, length=200)
    assert record.params == pytest.approx(30_000, rel=0.02)
    assert (
        record.peak_bytes
        < complete({"arch": arch, "task": "pydoc", "params": 30_000, "length": 200}).bytes_needed()
        < 3 * record.peak_bytes
    )


def test_peak_bytes_move_with_the_model_and_not_with_a_cold_process():
    def peak(length):
        settings = complete({"arch": "lstm", "task": "adding", "length": length})
        return min(peak_of(settings), peak_of(settings))  # one of Python's own tables may happen to grow

    tape = 1000 * 32 * 32 * 6 * 4  # steps × batch × units × values kept × bytes
    assert tape < peak(1100) - peak(100) < 1.25 * tape
    cold = python("-c", "import seqlab; print(seqlab.train('lstm', 'adding', steps=1).peak_bytes)")
    assert int(cold.stdout) == pytest.approx(peak(100), rel=0.02)
