from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import ORDER, TEXT, lag_runs, results_of, score_runs
from scipy import stats

from seqlab.reports.figures.trade_offs import pareto_front
from seqlab.reports.statistics import holm, mean_interval
from seqlab.reports.tables.inference import interval_table, rank_table, share_interval


def test_intervals_match_scipy():
    sample = np.random.default_rng(0).normal(size=6)
    assert mean_interval(sample) == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())
    for passed in range(6):
        assert share_interval(passed, 5) == pytest.approx(stats.binomtest(passed, 5).proportion_ci())


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]).tolist() == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=8))
def test_the_pareto_front_is_the_points_that_none_dominates(points):
    undominated = {n for n, p in enumerate(points) if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    assert set(pareto_front(*map(list, zip(*points)))) == undominated


def test_intervals_and_ranks_follow_the_runs():
    lags, scores = (
        results_of(ORDER, lag_runs(5, A=[5], B=[4], C=[0])),
        results_of(TEXT, score_runs(A=[3], B=[2], C=[1])),
    )
    results = replace(lags, tasks=[TEXT, ORDER], runs=pd.concat([lags.runs, scores.runs], ignore_index=True))
    assert [entry.detail for entry in interval_table(results).rows[1].entries] == [
        "48% to 100%",
        "28% to 99%",
        "0% to 52%",
    ]
    assert [[entry.value for entry in row.entries] for row in rank_table(results).rows[:2]] == [
        list("321"),
        ["1.5", "1.5", "3"],
    ]
