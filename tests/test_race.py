from importlib.util import find_spec

import numpy as np
import psutil
import pytest

from seqlab.errors import InputError
from seqlab.reports.race import race_tables
from seqlab.speed import race
from seqlab.speed.cases import FfnnCase, ForwardCase, InferenceCase, LayerCase, StepCase
from seqlab.speed.run_cases import RunsCase, TokenCase
from seqlab.speed.shapes import RECURRENT, race_cases
from seqlab.system.pool import local_pool

CASES = [kind(arch, (5, 3, 2, 4)) for arch in RECURRENT for kind in (LayerCase, ForwardCase, InferenceCase)]
CASES += [StepCase(arch, (6, 3, 4)) for arch in RECURRENT] + [FfnnCase(arch, (3, 9, 4)) for arch in ("dense", "sparse")]
CASES += [RunsCase("gru", (600, 2, 3)), *(TokenCase(arch, (5000, 8)) for arch in ("lstm", "mamba2", "transformer"))]


@pytest.fixture(autouse=True)
def all_cores_afterwards():
    """Preparing a case of one core pins the process, which here is that of the later tests too."""
    process = psutil.Process()
    cores = process.cpu_affinity() if hasattr(process, "cpu_affinity") else None
    yield
    if cores:
        process.cpu_affinity(cores)


@pytest.mark.parametrize("peer", race.PEERS)
def test_each_peer_computes_what_we_do(peer):
    if not find_spec(peer):
        pytest.skip(f"{peer} is not installed")
    with local_pool(1) as pool:
        for case in (case for case in CASES if peer in case.peers):
            (ours,) = race._prepare("seqlab", case)
            for theirs in pool.submit(race._prepare, peer, case).result():
                for name, expected in ours.items():
                    np.testing.assert_allclose(theirs[name], expected, atol=1e-5)


def test_a_peer_that_computes_something_else_is_not_timed():
    with pytest.raises(InputError, match="disagree on y"):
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
        "title": "",
        "gflops": None,
        "peak_bytes": {},
    }
    (table,) = race_tables({"cases": [case], "sgemm_gflops": None, "summary": {"layer": {"all": 0.5}}})
    assert [(entry.value, entry.best) for entry in table.rows[0].entries] == [
        ("2,000", False),
        ("1,000", True),
        ("0.50×", False),
    ]


def test_random_shapes_follow_their_seed():
    first, again, other = (race_cases(["layer"], False, "cpu", 4, seed) for seed in (1, 1, 2))
    assert first == again != other and len({case.shape for case in first}) == 12
