import os

import pytest
from helpers import assert_close, assert_layers_agree, build
from papers import PAPERS

from seqlab.arch.cells import MATRIX_CELLS
from seqlab.settings.resolve import complete

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
SHAPE, KEYS = ((3, 3, 2, 6), 2) if SIMULATED else ((50, 5, 9, 2 * 45), 33)


@pytest.mark.parametrize("make", MATRIX_CELLS.values())
def test_a_matrix_cell_matches_the_reference(make):
    assert_layers_agree(make(), "cuda", SHAPE, heads=2, key_size=KEYS, bidirectional=True)


@pytest.mark.parametrize("make", PAPERS[1:])
def test_a_cell_with_products_means_or_sines_matches_the_reference(make):
    assert_layers_agree(make(), "cuda", SHAPE, bidirectional=True)


@pytest.mark.parametrize(
    "given", [{"arch": "blocks", "mixers": "mamba, mamba2", "key_size": 2, "heads": 1}, {"arch": "stack-rnn"}]
)
def test_a_model_matches_the_reference(cuda, given):
    settings = complete(given | {"task": "parity", "length": 3, "hidden": 3})
    ours, reference, batch = (
        build(settings, "cuda"),
        build(settings, "numpy"),
        next(settings.load_task().train_batches(2, 0)),
    )
    assert float(ours.learn(batch)) == pytest.approx(reference.learn(batch), 1e-4)
    assert_close(cuda.host(ours.parameters.gradients), reference.parameters.gradients, 1e-4)
