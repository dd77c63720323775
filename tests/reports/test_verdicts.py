import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import ORDER, TEXT, lag_runs, results_of, score_runs
from scipy import stats
from simulate_verdicts import climb, share_named

from seqlab.reports.results import Timing
from seqlab.reports.statistics import fisher_p, p_value, power
from seqlab.reports.tables.headline import headline, task_row
from seqlab.reports.tables.inference import comparison_table
from seqlab.reports.text import figures, printable, with_prefix


def rows_of(task, runs, timings=()):
    return headline(results_of(task, runs, timings)).rows


@pytest.mark.parametrize(
    ("rnn", "lstm", "values", "verdict"),
    [
        ([3, 0], [3, 3, 3], ["10", "≥ 30"], "LSTM remembers longest; RNN stops at 10."),
        ([3, 3, 3], [0], ["≥ 30", "< 10"], "RNN remembers longest; LSTM solves no lag."),
        (
            [3, 1],
            [3, 2, 0],
            ["10", "20"],
            "No winner: LSTM is not clearly ahead of any other. About 37 more seeds would settle LSTM against RNN.",
        ),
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
        (
            [2.0, 2.4, 2.2],
            [2.1, 2.3, 2.5],
            "No winner: RNN is not clearly ahead of any other. About 61 more seeds would settle RNN against LSTM.",
        ),
        ([3.0, 3.01, 3.02], [5.0, 5.01, 5.02], "RNN is best; no other beats the trivial baseline."),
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


def test_a_horizon_is_open_ended_only_if_validation_data_were_solved_too():
    runs = lag_runs(RNN=[3, 3])
    for run in runs[3:]:
        run["solved_step"] = None  # so the ladder stopped, though test data passed
    assert rows_of(ORDER, runs)[0].entries[0].value == "10"


@pytest.mark.parametrize(
    ("scores", "value"), [([0.25, 0.5, 0.9], "10†"), ([0.5, 0.75, 0.75], "10"), ([0.25, 0.24, 0.28], "10")]
)
def test_a_failure_that_was_still_improving_is_marked(scores, value):
    runs = [run | {"curve": list(zip((100, 200, 300), scores))} for run in lag_runs(RNN=[3, 0])]
    assert rows_of(ORDER, runs)[0].entries[0].value == value


def test_nobody_loses_for_a_lag_that_was_never_offered():
    assert not any(entry.best for entry in rows_of(ORDER, lag_runs(5, RNN=[5], LSTM=[5, 5, 5, 0]))[0].entries)


def test_a_model_far_behind_the_best_is_never_bold_beside_it():
    row = rows_of(TEXT, score_runs(A=[0.45, 0.46, 0.47], B=[0.6, 1.1, 1.6], C=[1.3, 1.31, 1.32]))[0]
    assert not any(entry.best for entry in row.entries) and "A is clearly ahead of C, but not of B" in row.verdict


def test_the_seeds_that_are_asked_for_give_the_power_that_is_promised():
    row = rows_of(TEXT, score_runs(A=[2.0, 2.1, 2.2], B=[2.1, 2.2, 2.3]))[0]
    seeds = 3 + int(row.verdict.split("About ")[1].split()[0])
    assert seeds == 17 and power(seeds, pairs=1, gap=1) == pytest.approx(0.8, abs=0.04)  # Cohen's table gives 17


def test_beating_only_the_baseline_does_not_make_a_good_and_a_poor_model_leaders_together():
    (row, *_) = rows_of(TEXT, score_runs(A=[1.0, 1.01, 1.02], B=[1.2, 1.6, 2.0], C=[4.0, 4.0, 4.0]))
    assert not any(entry.best for entry in row.entries) and "A is clearly ahead of C, but not of B" in row.verdict


def test_fishers_test_matches_scipy():
    for a, b, c, d in np.random.default_rng(0).integers(0, 12, (100, 4)).tolist():
        one_sided = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
        assert fisher_p((a, a + b), (c, c + d)) == pytest.approx(min(1, 2 * one_sided))


ROWS = 200
CHANCE = stats.binom.ppf(0.99, ROWS, 0.05)  # more than this would show a true rate above 5%


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_between_identical_architectures_few_rows_name_a_winner(seeds):
    assert share_named(seeds, "ABCD", rows=ROWS) <= CHANCE / ROWS
    assert share_named(seeds, "ABC", ladder=True, rows=ROWS) <= CHANCE / ROWS


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 7), st.booleans())
def test_no_verdict_contradicts_a_number_or_the_table_of_pairs(seed, columns, seeds, has_lag):
    rng, labels, task = np.random.default_rng(seed), "ABCDE"[:columns], ORDER if has_lag else TEXT
    if has_lag:
        runs = [run for label in labels for run in climb(rng, label, seeds, np.sort(rng.beta(0.3, 0.2, 4))[::-1])]
    else:
        runs = score_runs(
            **{label: rng.normal(rng.uniform(3, 4.5), 10 ** rng.uniform(-3, -0.5), seeds) for label in labels}
        )
    results = results_of(task, runs)
    row, pairs = task_row(results, task), comparison_table(results, task, 1).rows
    merits = [
        0 if "<" in entry.value else float(entry.value.strip("≥ †")) * (1 if has_lag else -1) for entry in row.entries
    ]
    better = {(a, b) for a, line in enumerate(pairs) for b, entry in enumerate(line.entries) if entry.value == "better"}
    bold = {n for n, entry in enumerate(row.entries) if entry.best}
    assert all(merits[a] >= merits[b] and pairs[b].entries[a].value == "worse" for a, b in better)
    assert all((a, b) in better for a in bold for b in set(range(columns)) - bold)
    assert all(merits[n] > (0 if has_lag else -task.baseline - 1e-3) for n in bold)
    assert bool(bold) == (not row.verdict.startswith("No "))
    if row.verdict.startswith("No winner"):
        assert not any(merits[a] > max(merits[n] for n in range(columns) if n != a) for a, _ in better)
    if "is clearly ahead of" in row.verdict:
        top, beaten = row.verdict.split(": ")[1].split(", but")[0].split(".")[0].split(" is clearly ahead of ")
        assert {b for a, b in better if labels[a] == top} == {n for n, label in enumerate(labels) if label in beaten}


def test_a_small_gap_in_speed_names_no_winner_and_a_ratio_is_the_winners():
    def verdict(**rates):
        timings = [
            Timing(k, "book", "scored", 10, 3, 9, 100, [rate, 1.001 * rate, rate], 9) for k, rate in rates.items()
        ]
        return rows_of(TEXT, score_runs(**{label: [2.0] for label in rates}), timings)[0].verdict

    assert (
        verdict(A=100, B=104).startswith("No winner")
        and verdict(A=100, B=300, C=104) == "B is fastest; A takes 3.00× as long."
    )
    rates = {"A": [300, 301] * 3, "B": [100, 400] * 3, "C": [150, 151] * 3, "D": [10, 10] * 3}
    timings = [Timing(k, "book", "scored", 10, 3, 9, 100, own, 9) for k, own in rates.items()]
    row = rows_of(TEXT, score_runs(**{label: [2.0] for label in rates}), timings)[0]
    assert row.verdict == "D takes 30.05× as long as A."  # C is no match for A, though B hides that
