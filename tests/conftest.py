import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from seqlab.arch import get_backend

# The tests in cuda/ run on a GPU where there is one. Numba reads this when it is first imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SEQLAB_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "numpy"])
def backend(request):
    return get_backend(request.param)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing them is most of the time of a tiny study."""
    monkeypatch.setattr("seqlab.reports.files.figures", lambda results: [])
