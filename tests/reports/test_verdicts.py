import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seqlab.reports.results import Results, TaskFacts, Timing
from seqlab.reports.statistics import p_value
from seqlab.reports.tables.headline import headline
from seqlab.reports.text import figures, printable, with_prefix

ORDER = TaskFacts("order", "memory", "", "accuracy", "accuracy", True, 0.25, "guess", 0.99, None, ())
TEXT = TaskFacts("book", "text", "", "bpc", "bits per character", False, 4.0, "unigram", None, None, ())
COMMON = {"role": "final", "init": "uniform", "params": 9, "hidden": 3, "peak_bytes": 9, "steps": 50, "max_steps": 100}


def rows_of(task, runs, timings=()):
    table = pd.DataFrame([COMMON | {"task": task.name, "length": 10, "solved_step": 10} | run for run in runs])
    return headline(Results("", list(table["label"].unique()), [task], table, list(timings), [], [])).rows


def lag_runs(**solved):
    """For each architecture, how many of three seeds solve lags 10, 20 and so on."""
    return [
        {"label": label, "length": 10 * rung, "seed": seed, "status": "solved" if seed < count else "unsolved"}
        for label, counts in solved.items()
        for rung, count in enumerate(counts, 1)
        for seed in range(3)
    ]


def score_runs(**scores):
    return [
        {"label": label, "seed": seed, "test_score": score, "status": "finished" if score else "diverged"}
        for label, own in scores.items()
        for seed, score in enumerate(own)
    ]


@pytest.mark.parametrize(
    ("rnn", "lstm", "values", "verdict"),
    [
        ([3, 0], [3, 3, 3], ["10", "≥ 30"], "LSTM remembers longest; RNN stops at 10."),
        ([3, 3, 3], [1], ["≥ 30", "< 10"], "RNN remembers longest; LSTM solves no lag."),
        ([3, 1], [3, 2, 0], ["10", "20"], "No winner: the differences are within the noise."),
        ([3], [3], ["≥ 10", "≥ 10"], "No winner: every architecture solves the longest lag tried."),
        ([0], [1], ["< 10", "< 10"], "No architecture solves even the shortest lag."),
    ],
)
def test_the_horizon_verdict_follows_the_data(rnn, lstm, values, verdict):
    row = rows_of(ORDER, lag_runs(RNN=rnn, LSTM=lstm))[0]
    assert ([entry.value for entry in row.entries], row.verdict) == (values, verdict)


@pytest.mark.parametrize(
    ("rnn", "lstm", "verdict"),
    [
        ([2.0, 2.01, 2.02], [2.3, 2.31, 2.32], "RNN is best; LSTM follows with 2.310."),
        ([2.0, 2.4, 2.2], [2.1, 2.3, 2.5], "No winner: the differences are within the noise."),
        ([2.0], [3.0], "One seed cannot tell a difference from noise."),
        ([5.0, 5.01], [6.0, 6.01], "No architecture beats the trivial baseline."),
    ],
)
def test_no_winner_is_named_within_the_noise(rnn, lstm, verdict):
    row = rows_of(TEXT, score_runs(RNN=rnn, LSTM=lstm))[0]
    assert row.verdict == verdict and any(entry.best for entry in row.entries) == ("best" in verdict)


def test_a_diverged_run_counts_as_a_failure():
    entry = rows_of(TEXT, score_runs(RNN=[1.0, 1.0, None]))[0].entries[0]
    assert entry.value == "2.000" and "1 of 3 diverged" in entry.detail


def test_seconds_until_solved_count_failed_seeds_and_machines_are_not_pooled():
    timings = [
        Timing("RNN", "order", "scored", 10, 3, 9, 100, [rate] * 2, 9, name) for name, rate in (("A", 1e3), ("B", 1e2))
    ]
    rows = [row for row in rows_of(ORDER, lag_runs(RNN=[2]), timings) if row.title.value == "Seconds until solved"]
    assert [(row.title.detail[-4:], row.entries[0].value) for row in rows] == [("on A", "≥ 4.0"), ("on B", "≥ 40")]


@given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 999))
def test_p_values_match_scipy(first, second, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(0, 1, first), rng.normal(1, 3, second)
    assert p_value(a, b) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)


def test_numbers_round_across_their_boundaries():
    assert [figures(0.09996), figures(12345), with_prefix(999_700, "B")] == ["0.100", "12,300", "1.00 MB"]


def test_control_characters_cannot_steer_a_terminal():
    assert printable("a\x1b[2J\né") == "a\\x1b[2J\\né"
