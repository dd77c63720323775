import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seqlab.reports.figures.trade_offs import pareto_front
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.tables.inference import comparison_table, holm, interval_table, mean_interval, paired_p, rank_table

TEXT = TaskFacts("book", "text", "", "bpc", "bits", False, 9.0, "unigram", None, None, ())
ORDER = TaskFacts("order", "memory", "", "accuracy", "accuracy", True, 0.25, "guess", 0.99, None, ())


def test_intervals_and_paired_tests_match_scipy():
    a, b = (pd.Series(values) for values in np.random.default_rng(0).normal(size=(2, 6)))
    assert mean_interval(a) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert paired_p(a, b[::-1]) == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]).tolist() == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=8))
def test_the_pareto_front_is_the_points_that_none_dominates(points):
    undominated = {n for n, p in enumerate(points) if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    assert set(pareto_front(*map(list, zip(*points)))) == undominated


def test_pairing_sees_through_luck_that_seeds_share_and_ranks_follow():
    rng, rows = np.random.default_rng(0), []
    for seed, luck in enumerate(rng.uniform(2, 4, 5)):
        for label, handicap, solves in (("A", 0, 5), ("B", 0.1, 4), ("C", 0.1, 0)):
            common = {
                "label": label,
                "seed": seed,
                "role": "final",
                "length": 10,
                "steps": 9,
                "max_steps": 9,
                "solved_step": 5,
            }
            rows.append(
                common | {"task": "book", "status": "finished", "test_score": luck + handicap + rng.normal(0, 0.005)}
            )
            rows.append(common | {"task": "order", "status": "solved" if seed < solves else "unsolved"})
    results = Results("", list("ABC"), [TEXT, ORDER], pd.DataFrame(rows), [], [], [])
    verdicts = [[entry.value for entry in row.entries] for row in comparison_table(results, TEXT, 1).rows]
    assert verdicts == [["", "better", "better"], ["worse", "", "unclear"], ["worse", "unclear", ""]]
    assert [entry.detail for entry in interval_table(results).rows[1].entries] == [
        "48% to 100%",
        "28% to 99%",
        "0% to 52%",
    ]
    assert [entry.value for entry in rank_table(results).rows[1].entries] == ["1.5", "1.5", "3"]
