import pytest

from seqlab.arch import get_backend


@pytest.fixture(autouse=True)
def cuda():
    pytest.importorskip("numba_cuda")
    pytest.importorskip("cupy")
    return get_backend("cuda")
