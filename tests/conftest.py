import os
import shutil
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from seqlab.arch import get_backend

# The tests in cuda/ run on a GPU where there is one. Numba reads this when it is first imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

# The tests already have a process on each core, where PyTorch's and BLAS's waiting threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
USE_SEVERAL_CORES = ("test_cpu", "test_interruptions", "test_race", "test_threads", "test_training")

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SEQLAB_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def one_worker_unless_asked(request, monkeypatch):
    """Starting a worker is much of the time of a tiny study."""
    import_module("seqlab.arch.backends.cpu.threads")  # which counts the cores once, and must see them all
    if request.path.stem not in USE_SEVERAL_CORES:
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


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
