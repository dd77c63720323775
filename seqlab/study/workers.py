"""Where a study's work runs: in local processes, or on a Dask cluster."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle

from seqlab.arch import get_backend
from seqlab.options import FILES
from seqlab.own.files import OWN_CODE, OwnClass
from seqlab.settings.resolved import Settings
from seqlab.study.store import code_checksum
from seqlab.system import data_files
from seqlab.system.folder import write_atomically
from seqlab.system.pool import local_pool, worker_count

CONNECT_SECONDS = 15
WAIT_SECONDS = 0.2  # at a time: on Windows, Ctrl-C does not end a wait
_alone = threading.Lock()


def _copy_path(worker: Any, name: str, checksum: str) -> Path:
    return Path(worker.local_directory, "seqlab", checksum, Path(name).name)


def _call(
    own_code: dict[str, bytes], files: dict[str, str], code: str | None, function: Callable[..., Any], *arguments: Any
) -> Any:
    for checksum in own_code.keys() - OWN_CODE.keys():
        OWN_CODE[checksum] = OwnClass(cloudpickle.loads(own_code[checksum]))
    if code is None:
        return function(*arguments)

    import numba
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    if code != code_checksum():
        raise OSError("a Dask worker has a different version of seqlab; install the same one everywhere")
    # As in a local worker: one run in the process, on one thread.
    with _alone, threadpool_limits(1):
        numba.set_num_threads(1)
        data_files.COPIES = {name: _copy_path(get_worker(), name, checksum) for name, checksum in files.items()}
        return function(*arguments)


class Workers:
    """Each piece of work takes the user's own tasks and modules along. A cell is already in its settings."""

    def __init__(
        self, executor: Executor, trials: Iterable[Settings], capacity: float, files: dict[str, str] | None = None
    ) -> None:
        """`capacity` is how many jobs to hand over at a time. On a cluster, `files` has each file's checksum."""
        self.executor = executor
        self.local = files is None
        self.files = files or {}
        self.capacity = capacity
        codes = {code for trial in trials for code in (trial.task.code, *trial.architecture.own_code())}
        self.own_code = {code: OWN_CODE[code].pickled() for code in codes if code}

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self.executor.submit(
            _call, self.own_code, self.files, None if self.local else code_checksum(), function, *arguments
        )


def result_of[Result](future: Future[Result]) -> Result:
    while not wait([future], timeout=WAIT_SECONDS).done:
        pass
    return future.result()


def local_count(wanted: int | None, trials: list[Settings]) -> int:
    # Loading a back end here compiles it once, rather than in every worker.
    backends = [
        get_backend(name) for name in {trial.training.backend for trial in trials if trial.architecture.is_network}
    ]
    if not all(backend.on_host for backend in backends):
        return wanted or 1  # they would share one GPU
    return wanted or worker_count(max(trial.bytes_needed() for trial in trials))


@contextmanager
def local_workers(count: int | None, trials: list[Settings]) -> Iterator[Workers]:
    count = local_count(count, trials)
    with local_pool(count) as pool:
        yield Workers(pool, trials, capacity=count + 1)  # one waits, so that no worker has to


@contextmanager
def cluster_workers(address: str, trials: list[Settings]) -> Iterator[Workers]:
    if not find_spec("distributed"):
        raise OSError('--scheduler needs Dask; in the checkout, run pip install ".[cluster]"')
    from distributed import Client, KilledWorker, WorkerPlugin

    names = {name for trial in trials for key in FILES if (name := trial.used().get(key))}
    files = {name: Path(name).read_bytes() for name in names}
    # A file goes by its content, so that two studies on one cluster cannot be given each other's.
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}

    class Files(WorkerPlugin):
        """Runs on every worker, including those that join later."""

        def setup(self, worker: Any) -> None:
            for name, content in files.items():
                write_atomically(_copy_path(worker, name, checksums[name]), content)

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise OSError(f"no Dask scheduler answers at {address}") from None
    with client:
        plugin = f"seqlab-{client.id}"
        client.register_plugin(Files(), name=plugin)
        try:
            yield Workers(client.get_executor(pure=False), trials, capacity=math.inf, files=checksums)
        except KilledWorker:
            raise OSError(
                "one run killed several Dask workers, perhaps for lack of memory; finished runs are kept"
            ) from None
        finally:
            client.unregister_worker_plugin(plugin)
