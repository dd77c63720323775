import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from simulate_verdicts import World, rates

from seqlab.reports.frontiers import Frontier, crossings
from seqlab.reports.horizons import Ladder
from seqlab.reports.statistics import FALSE_VERDICTS, Comparison, Sample


@given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 999))
def test_intervals_match_scipy(first, second, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(0, 1, first), rng.normal(1, 3, second)
    assert Sample(a).interval() == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval(0.9))
    gap = Comparison({"a": Sample(a), "b": Sample(b)}).difference("a", "b")
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval(1 - FALSE_VERDICTS)
    assert (gap.low, gap.high) == pytest.approx(welch)


def test_seeds_are_paired_where_that_is_sharper():
    a = np.array([1.0, 5, 3, 9])
    b = a - [0.1, 0.12, 0.11, 0.1]
    gap = Comparison({"a": Sample(a, (1, 2, 3, 4)), "b": Sample(b, (1, 2, 3, 4))}, "b").difference("a", "b")
    assert gap.clear and (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval(1 - FALSE_VERDICTS / 2)
    )
    assert not Comparison({"a": Sample(a, (1, 2, 3, 4)), "b": Sample(b, (5, 6, 7, 8))}, "b").ahead("a", "b")


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([None, "1"]), st.floats(0.01, 5))
def test_no_verdict_is_lost_when_its_gap_grows(seed, columns, reference, more):
    rng = np.random.default_rng(seed)
    values = {str(n): rng.normal(3 * rng.normal(), rng.uniform(0.1, 1), 4) for n in range(columns)}

    def compared(label, shift):
        return Comparison({k: Sample(own + shift * (k == label), (1, 2, 3, 4)) for k, own in values.items()}, reference)

    before = compared("", 0)
    best, *_, worst = before.ranked
    raised, lowered = compared(best, more), compared(worst, -more)
    assert all(raised.ahead(best, label) for label in values if before.ahead(best, label))
    assert all(lowered.ahead(label, worst) for label in values if before.ahead(label, worst))
    assert before.winners != [best] or best in raised.winners


def test_a_seeds_horizon_lies_between_its_successes_and_its_failures():
    ladder = Ladder([10, 100, 1000, 10_000])
    cases = {10: True, 100: False}, {10: True, 1000: False}, {10: True, 100: False, 1000: True, 10_000: False}
    assert [np.exp(ladder.log_horizon(own)) for own in cases] == pytest.approx([10**1.5, 100, 10**2.5])


def test_equal_columns_are_seldom_told_apart_and_intervals_hold_the_truth():
    for world in (World(3, keys={"rounds": 2}), World(3, has_lag=True, keys={"rounds": 2})):
        found = rates(world, rows=30)
        assert found["any clear"] <= 0.1 and found["covered"] >= 0.8 and found["runs"] > 3


def test_seeds_are_added_until_a_real_gap_is_clear():
    assert rates(World(3, gap=2, keys={"reference": "B"}), rows=20)["A wins"] >= 0.85
    assert rates(World(3, gap=2, keys={"reference": "B", "seeds": 3}), rows=20)["runs"] == 3
    assert rates(World(3, gap=100), rows=5)["runs"] == 3
    assert rates(World(3, has_lag=True, gap=10), rows=15)["A wins"] >= 0.85


def test_a_frontier_is_scipys_fit_and_crosses_where_the_laws_do():
    flops = np.geomspace(1e9, 1e12, 7)
    scores = 1 + 3 * (flops / 1e9) ** -0.2 + np.random.default_rng(0).normal(0, 0.01, 7)
    frontier = Frontier.fit(flops, scores)
    constants, covariance = optimize.curve_fit(lambda x, e, a, b: e + a * x**-b, flops / 1e9, scores, (1, 3, 0.2))
    assert frontier.exponent == pytest.approx(constants[2], rel=0.02)
    error = np.sqrt(covariance[:2, :2].sum())  # at the least budget, the curve is floor + scale
    assert np.diff(np.ravel(frontier.band([1e9])))[0] / 2 == pytest.approx(stats.t.ppf(0.95, 4) * error, rel=0.1)
    ((where, rising, clear),) = crossings(frontier, Frontier.fit(flops, 2 + (flops / 1e9) ** -0.2))
    assert where == pytest.approx(1e9 * 2**5, rel=0.15) and not rising and clear


@pytest.mark.parametrize("spreads", [[1] * 8, [1] * 6 + [10] * 2, np.geomspace(1, 20, 8)])
def test_a_spread_that_is_borrowed_from_the_row_makes_few_false_verdicts(spreads):
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(300):
        row = Comparison(
            {str(n): Sample(spread * rng.standard_normal(3), (1, 2, 3)) for n, spread in enumerate(spreads)}
        )
        wrong += any(row.ahead(row.anchor, label) for label in row.others)
    print("W", wrong)
    assert wrong <= 15
