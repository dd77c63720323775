import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import ORDER, TEXT, lag_run, lag_runs, results_of, score_runs

from seqlab.reports.comparisons import difference_table, horizon_table
from seqlab.reports.document import Section
from seqlab.reports.figures.canvas import Canvas
from seqlab.reports.findings import findings
from seqlab.reports.results import Published, Timing
from seqlab.reports.tables.headline import headline, task_row
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import figures, printable, with_prefix


def rows_of(task, runs, timings=(), **facts):
    return headline(results_of(task, runs, timings, **facts)).rows


def climbs(seeds=3, **reached):
    """Every seed of an architecture solves so many of the lags, and fails the next."""
    lags = [10, 30, 100, 300, 1000]
    return [
        lag_run(label, lag, seed, place < count)
        for label, count in reached.items()
        for place, lag in enumerate(lags[: count + 1])
        for seed in range(seeds)
    ]


@pytest.mark.parametrize(
    ("rnn", "lstm", "values", "verdict"),
    [
        (1, 4, ["17", "550"], "LSTM is ahead of RNN by 32× (9.9× to 100×)."),
        (1, 5, ["17", "≥ 1,000"], "LSTM is ahead of RNN by at least 33×."),
        (2, 3, ["55", "170"], "LSTM is ahead of RNN by 3.2× (0.99× to 10×), which is not clear."),
        (5, 5, ["≥ 1,000", "≥ 1,000"], "No winner: every architecture solves the longest lag tried."),
        (0, 0, ["< 10", "< 10"], "No architecture solves even the shortest lag."),
    ],
)
def test_the_horizon_verdict_follows_the_data(rnn, lstm, values, verdict):
    row = rows_of(ORDER, climbs(RNN=rnn, LSTM=lstm))[0]
    assert [entry.value for entry in row.entries] == values and row.verdict.startswith(verdict)


def test_horizons_csv_has_open_ends_where_the_ladder_says_nothing():
    table = horizon_table(results_of(ORDER, climbs(A=0, B=2, C=5))).set_index("label")
    assert table["horizon"].tolist() == [0, 54.8, 1000]
    assert table.at["A", "low"] == 0 and table.at["B", "low"] < 30 < 100 < table.at["B", "high"] < table.at["C", "high"]
    assert table.at["C", "high"] == math.inf


@pytest.mark.parametrize(
    ("rnn", "lstm", "verdict"),
    [
        ([2.0, 2.01, 2.02], [2.32, 2.3, 2.31], "RNN is ahead of LSTM by 0.30 (0.27 to 0.33)."),
        ([2.0, 2.4, 2.2], [2.1, 2.3, 2.5], "RNN is ahead of LSTM by 0.10 (−0.51 to 0.71), which is not clear."),
        ([2.0, 2.01, 2.02], [2.02, 2.0, 2.01], "RNN and LSTM are equal to within 0.031."),
        ([2.0], [3.0], "One seed cannot tell a difference from noise."),
        ([5.0, 5.01], [6.0, 6.01], "No architecture beats the trivial baseline."),
    ],
)
def test_a_verdict_says_how_much(rnn, lstm, verdict):
    row = rows_of(TEXT, score_runs(RNN=rnn, LSTM=lstm))[0]
    assert row.verdict == verdict and any(entry.best for entry in row.entries) == verdict.endswith(").")


def test_a_reference_is_what_each_column_is_compared_with():
    runs = score_runs(A=[2.0, 2.01, 2.02], B=[2.5, 2.52, 2.51], C=[3.01, 3.0, 3.02])
    results = results_of(TEXT, runs, reference="B")
    table = difference_table(results)
    assert table[["label", "reference", "clear"]].to_numpy().tolist() == [["A", "B", True], ["C", "B", True]]
    assert table["difference"].tolist() == pytest.approx([-0.5, 0.5])
    assert [entry.best for entry in task_row(results, TEXT).entries] == [True, False, False]
    assert findings(results, Section("")).paragraphs == [
        "A is clearly ahead of B on book. C is clearly behind B on book."
    ]
    assert task_row(results_of(TEXT, runs), TEXT).verdict.endswith("Tiers: A > B > C.")


def test_a_verdict_says_whether_a_smaller_budget_agrees():
    def verdict(quarter):
        runs = score_runs(A=[2.0, 2.01, 2.02], B=[2.5, 2.52, 2.51])
        earlier = {"A": {"valid_at_0.25": quarter, "valid_at_0.5": 2.4}, "B": {"valid_at_0.25": 3, "valid_at_0.5": 2.7}}
        return rows_of(TEXT, [run | earlier[run["label"]] for run in runs])[0].verdict

    assert verdict(2.9).endswith("The order was the same at a quarter and half of the budget.")
    assert verdict(3.1).endswith("The order differed at a quarter of the budget: A was not yet ahead of B.")
    late = [
        run | {"solved_step": 90} if run["label"] == "B" and run["solved_step"] else run for run in climbs(A=1, B=4)
    ]
    assert rows_of(ORDER, late)[0].verdict.endswith("at half of the budget: B was not yet ahead of A.")


def test_a_diverged_run_counts_as_a_failure():
    entry = rows_of(TEXT, score_runs(RNN=[1.0, 1.0, None]))[0].entries[0]
    assert entry.value == "2.000" and "1 of 3 diverged" in entry.detail


def test_seconds_until_solved_count_failed_seeds_and_machines_are_not_pooled():
    timings = [
        Timing("RNN", "order", "scored", 10, 3, 9, 100, [rate] * 2, 9, name) for name, rate in (("A", 1e3), ("B", 1e2))
    ]
    rows = [row for row in rows_of(ORDER, lag_runs(RNN=[2]), timings) if row.title.value == "Seconds until solved"]
    assert [(row.title.detail[-4:], row.entries[0].value) for row in rows] == [("on A", "≥ 2.2"), ("on B", "≥ 22")]


def test_numbers_round_across_their_boundaries():
    assert [figures(0.09996), figures(12345), with_prefix(999_700, "B")] == ["0.100", "12,300", "1.00 MB"]


def test_control_characters_cannot_steer_a_terminal():
    assert printable("a\x1b[2J\né") == "a\\x1b[2J\\né"


def test_a_horizon_is_open_ended_only_if_validation_data_were_solved_too():
    runs = lag_runs(RNN=[3, 3])
    for run in runs[3:]:
        run["solved_step"] = None  # so the ladder stopped, though test data passed
    assert rows_of(ORDER, runs)[0].entries[0].value == "14"


@pytest.mark.parametrize(
    ("scores", "value"), [([0.25, 0.5, 0.9], "14†"), ([0.5, 0.75, 0.75], "14"), ([0.25, 0.24, 0.28], "14")]
)
def test_a_failure_that_was_still_improving_is_marked(scores, value):
    runs = [run | {"curve": list(zip((100, 200, 300), scores))} for run in lag_runs(RNN=[3, 0])]
    assert rows_of(ORDER, runs)[0].entries[0].value == value


def test_nobody_loses_for_a_lag_that_was_never_offered():
    runs = [run for run in climbs(5, RNN=5, LSTM=4) if run["label"] == "LSTM" or run["length"] == 10]
    assert not any(entry.best for entry in rows_of(ORDER, runs)[0].entries)


@pytest.mark.parametrize(
    "scores",
    [
        {"A": [0.45, 0.46, 0.47], "B": [0.6, 1.6, 1.1], "C": [1.3, 1.31, 1.32]},  # B may be as good as A, or as C
        {"A": [1.0, 1.01, 1.02], "B": [1.2, 2.0, 1.6], "C": [4.0] * 3, "D": [4.0] * 3},  # both beat only the baseline
        {"A": [1.0, 1.01, 1.02], "B": [1.01, 1.0, 1.02], "C": [3.0, 3.01, 3.02]},  # most of the columns
    ],
)
def test_bold_is_for_a_few_that_are_clearly_ahead(scores):
    (row, *_) = rows_of(TEXT, score_runs(**scores))
    assert not any(entry.best for entry in row.entries) and "A is ahead of C" in row.verdict


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 5), st.booleans(), st.sampled_from([None, "B"]))
def test_a_difference_is_clear_just_if_its_interval_leaves_out_zero(seed, columns, seeds, has_lag, reference):
    rng, labels, task = np.random.default_rng(seed), "ABCDE"[:columns], ORDER if has_lag else TEXT
    if has_lag:
        runs = climbs(seeds, **{label: rng.integers(6) for label in labels})
        runs = [run if rng.random() < 0.9 else lag_run(run["label"], run["length"], run["seed"], False) for run in runs]
    else:
        runs = score_runs(**{k: rng.normal(rng.uniform(3, 4.5), 10 ** rng.uniform(-3, -0.5), seeds) for k in labels})
    results = results_of(task, runs, reference=reference)
    table = difference_table(results)
    assert ((table["low"] <= table["difference"]) & (table["difference"] <= table["high"])).all()
    assert (table["clear"] == ((table["low"] > 0) | (table["high"] < 0))).all()
    bold = {label for label, entry in zip(labels, task_row(results, task).entries) if entry.best}
    assert not bold or table.loc[table["label"].isin(bold) == bool(reference), "clear"].all()


def test_a_small_gap_in_speed_names_no_winner():
    def verdict(**rates):
        timings = [
            Timing(k, "book", "scored", 10, 3, 9, 100, [rate, 1.001 * rate, rate], 9) for k, rate in rates.items()
        ]
        return rows_of(TEXT, score_runs(**{label: [2.0] for label in rates}), timings)[0].verdict

    assert verdict(A=100, B=104).startswith("No clear difference")
    assert verdict(A=100, B=300, C=104) == "B is fastest. A takes 3.0× (2.7 to 3.3) as long as B."


def test_a_gap_to_a_published_score_has_its_size():
    task = replace(TEXT, published=(Published("A", 0.001), Published("B", 2.2)))
    runs = [run | {"mixture": None} for run in score_runs(A=[2.7], B=[2.0])]
    assert "A is 2,700 times worse; and B is 9% better" in score_tables(results_of(task, runs))[0].caption


def test_one_wild_seed_does_not_stretch_an_axis_and_no_two_keys_look_alike():
    canvas = Canvas([str(n) for n in range(24)], 1)
    canvas.line(canvas.panels[0], "0", [1, 2], [[2.0], [1e24]])
    canvas.score_axis(canvas.panels[0], TEXT)
    assert canvas.panels[0].get_ylim()[1] < 4 * TEXT.baseline
    assert len({(look["color"], look["marker"]) for look in map(canvas.look, canvas.labels)}) == 24
