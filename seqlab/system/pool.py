"""Worker processes."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

import loky
import psutil

ONE_THREAD = dict.fromkeys(
    ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
KEEP_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # loky takes a worker that has grown for one that leaks
WORKER_BYTES = 300 * 2**20  # Python, NumPy and Numba


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def worker_count(bytes_each: int) -> int:
    """One worker for each core, or as many as fit in memory."""
    fit = psutil.virtual_memory().available // (bytes_each + WORKER_BYTES)
    return max(1, min(loky.cpu_count(), fit))


@contextmanager
def local_pool(workers: int, env: Mapping[str, str] = ONE_THREAD) -> Iterator[Executor]:
    """With one thread each, workers do not fight for cores, and a score does not depend on how many there are."""
    pool = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env={**KEEP_WORKERS, **env})
    try:
        yield pool
    except loky.BrokenProcessPool:
        raise OSError("a worker process died; finished runs are kept, so the same command goes on from here") from None
    finally:
        pool.shutdown(kill_workers=True)
