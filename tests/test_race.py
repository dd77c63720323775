from importlib.util import find_spec

import numpy as np
import pytest

from seqlab.pool import local_pool
from seqlab.reports.race import race_tables
from seqlab.speed import race
from seqlab.speed.cases import RECURRENT, LayerCase, StepCase


@pytest.mark.parametrize("peer", race.PEERS)
def test_each_peer_computes_what_we_do(peer):
    if not find_spec(peer):
        pytest.skip(f"{peer} is not installed")
    with local_pool(1) as pool:
        for case in (case for arch in RECURRENT for case in (LayerCase(arch, (5, 3, 2, 4)), StepCase(arch, (6, 3, 4)))):
            (ours,) = race._prepare("seqlab", case)
            for theirs in pool.submit(race._prepare, peer, case).result():
                for name, expected in ours.items():
                    np.testing.assert_allclose(theirs[name], expected, atol=1e-5)


def test_a_peer_that_computes_something_else_is_not_timed():
    with pytest.raises(ValueError, match="disagree on y"):
        race.check_agreement(
            LayerCase("rnn", (1, 1, 1, 1)), "torch", {"y": np.ones(3)}, {"y": np.array([1, 1, np.nan])}
        )


def test_the_table_marks_the_winner_even_when_it_is_a_peer():
    case = {
        "kind": "layer",
        "arch": "rnn",
        "axes": "",
        "shape": [1],
        "seconds": {"seqlab": 2.0, "jax": 1.0},
        "ratio": 0.5,
    }
    (table,) = race_tables({"cases": [case], "summary": {"layer": {"all": 0.5}}})
    assert [(entry.value, entry.best) for entry in table.rows[0].entries] == [
        ("2,000", False),
        ("1,000", True),
        ("0.50×", False),
    ]
