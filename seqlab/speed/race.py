"""Time each library in a process of its own, in interleaved rounds, having checked that they compute the same."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import psutil

from seqlab.arch import get_backend
from seqlab.arch.backends import Array, Backend
from seqlab.arch.checks import known
from seqlab.errors import InputError
from seqlab.speed.cases import Case, ProductCase, Variants
from seqlab.speed.shapes import DEFAULT_KINDS, race_cases
from seqlab.system.machine import describe_machine
from seqlab.system.pool import local_pool
from seqlab.system.progress import Bar

PEERS = ("torch", "jax", "onnxruntime")
ROUNDS, ROUND_SECONDS = 4, 0.05
HOPELESS = 1.5  # a variant that is so much slower than a library's fastest is not timed again
LONG_CALL = 0.5  # seconds, from which one call makes a round
BUSY_ROUND_SECONDS = 0.3  # many of the scheduler's time slices
MOST_BUSY = 300  # seconds, after which the busy process ends even if the race was killed
PAUSE_SECONDS = 0.06  # for the last library's threads to stop spinning
SMALL = 128  # on a GPU, layers up to this size have a target of their own
PEAK_SIDE = 1536
# With NUMBA_CPU_NAME=haswell, every library is held to AVX2, except ONNX Runtime, which has no such setting.
AVX2 = {"NUMBA_CPU_FEATURES": "", "ATEN_CPU_CAPABILITY": "avx2", "XLA_FLAGS": "--xla_cpu_max_isa=AVX2"}
AVX2 |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
TOLERANCE = 1e-3  # of the largest value, after up to 1000 steps in float32

_prepared: Variants = {}  # in a worker: the case in hand


def timeable_backend(name: str) -> Backend:
    backend = get_backend(known(name, ("cpu", "cuda"), "back end to race"))
    if "simulator" in (backend.device_name or ""):
        raise OSError("a simulator's time is not a GPU's; unset NUMBA_ENABLE_CUDASIM")
    return backend


def _on_host(value: Any) -> Array:
    return np.array(
        value.cpu() if hasattr(value, "cpu") else value.get() if hasattr(value, "get") else value
    )  # PyTorch; CuPy


def _module(library: str) -> ModuleType:
    return import_module(f"seqlab.speed.with_{library}")


def _prepare(library: str, case: Case) -> list[dict[str, Array]]:
    if case.one_core and hasattr(process := psutil.Process(), "cpu_affinity"):  # before the library starts threads
        process.cpu_affinity(process.cpu_affinity()[-1:])
    _prepared.clear()
    _prepared.update(getattr(_module(library), case.kind)(case))
    return [{name: _on_host(value) for name, value in work().items()} for work in _prepared.values()]


def _weigh(library: str, case: Case, variant: str) -> int:
    _prepared.clear()
    module = _module(library)
    return module.peak_bytes(case, getattr(module, case.kind), variant)


@contextmanager
def _busy_process() -> Iterator[None]:
    spin = f"import time\nwhile time.process_time() < {MOST_BUSY}: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as process:
        try:
            yield
        finally:
            process.kill()


def _time_round(busy: bool) -> dict[str, float]:
    """Each variant's fastest call. On a busy machine its mean, since the slow calls are then the point."""
    seconds = {}
    for name, work in _prepared.items():
        times: list[float] = []
        while sum(times) < (LONG_CALL if len(times) < 2 else BUSY_ROUND_SECONDS if busy else ROUND_SECONDS):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
        seconds[name] = statistics.mean(times) if busy else min(times)
    for name in [name for name in seconds if seconds[name] > HOPELESS * min(seconds.values())]:
        del _prepared[name]
    return seconds


def check_agreement(case: Case, library: str, ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> None:
    for name, expected in ours.items():
        if not np.abs(theirs[name] - expected).max() <= TOLERANCE * np.abs(expected).max():
            raise InputError(f"{library} and seqlab disagree on {name} in {case}, so their times cannot be compared")


def _prepare_all(case: Case, pools: Mapping[str, Executor]) -> dict[str, list[dict[str, Array]]]:
    futures = {library: pool.submit(_prepare, library, case) for library, pool in pools.items()}
    return {library: future.result() for library, future in futures.items()}


def _race_case(case: Case, all_pools: Mapping[str, Executor]) -> dict[str, Any]:
    pools = {library: all_pools[library] for library in ("seqlab", *case.peers) if library in all_pools}
    prepared = _prepare_all(case.comparable(), pools)
    for library, variants in prepared.items():
        for outputs in variants:
            if library != "control":
                check_agreement(case, library, prepared["seqlab"][0], outputs)
    if case.comparable() is not case:
        _prepare_all(case, pools)

    rounds: dict[str, dict[str, list[float]]] = {library: defaultdict(list) for library in pools}
    with _busy_process() if case.busy else nullcontext():
        for _ in range(ROUNDS):
            for library, pool in pools.items():
                time.sleep(PAUSE_SECONDS)
                for variant, taken in pool.submit(_time_round, case.busy).result().items():
                    rounds[library][variant].append(taken)
    typical = statistics.mean if case.busy else min
    best = {
        library: min((typical(times), name) for name, times in by_variant.items())
        for library, by_variant in rounds.items()
    }
    seconds = {library: taken for library, (taken, _) in best.items()}
    peers = [taken for library, taken in seconds.items() if library != "seqlab"]
    flops = case.flops()
    weighing = {
        library: pool.submit(_weigh, library, case, best[library][1]) for library, pool in pools.items() if case.weighed
    }
    return {key: getattr(case, key) for key in ("kind", "title", "arch", "axes", "shape")} | {
        "seconds": seconds,
        "variants": {library: variant for library, (_, variant) in best.items()},
        "ratio": min(peers) / seconds["seqlab"] if peers else None,
        "gflops": flops and flops / seconds["seqlab"] / 1e9,
        "peak_bytes": {library: future.result() for library, future in weighing.items()},
    }


def _summary(rows: list[dict[str, Any]], by_size: bool) -> dict[str, dict[str, float]]:
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        sizes = [f"hidden {'≤' if row['shape'][-1] <= SMALL else '>'} {SMALL}"] if by_size else []
        for group in ("all", row["arch"], *sizes) if row["ratio"] else ():
            ratios[row["kind"]][group].append(row["ratio"])
    return {
        kind: {group: statistics.geometric_mean(r) for group, r in by_group.items()}
        for kind, by_group in ratios.items()
    }


def _with(env: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    """Flags for XLA add up."""
    flags = " ".join(variables["XLA_FLAGS"] for variables in (env, more) if "XLA_FLAGS" in variables)
    return {**env, **more, **({"XLA_FLAGS": flags} if flags else {})}


def race(
    kinds: Sequence[str] = DEFAULT_KINDS,
    quick: bool = False,
    backend: str = "cpu",
    drawn: int = 0,
    seed: int | None = None,
) -> dict[str, Any]:
    """A case's ratio is the faster peer's time over ours. Each summary is a geometric mean of ratios."""
    cases = race_cases(kinds, quick, backend, drawn, seed)
    held_back = os.environ.get("NUMBA_CPU_NAME") == "haswell"
    gpu = timeable_backend(backend).device_name
    peers = [peer for peer in PEERS[: 1 if gpu else None] if find_spec(peer)]
    if not find_spec("onnx"):  # which builds the graphs for ONNX Runtime
        peers = [peer for peer in peers if peer != "onnxruntime"]
    if not peers:
        print('Neither PyTorch nor JAX is installed; in the checkout, pip install ".[peers]"', file=sys.stderr)
    rows = []
    peak = None
    env = {"KINETO_LOG_LEVEL": "10"} | (AVX2 if held_back else {})  # PyTorch's profiler is chatty
    with ExitStack() as stack:

        @cache
        def pools(**variables: str) -> dict[str, Executor]:
            return {
                name: stack.enter_context(local_pool(1, _with(env, variables)))
                for name in ("seqlab", "control", *peers)
            }

        bar = stack.enter_context(Bar("speed", len(cases), "cases"))
        if not gpu and any(case.flops() for case in cases):
            product = ProductCase("", (PEAK_SIDE,))
            peak = product.flops() / min(_race_case(product, pools())["seconds"].values()) / 1e9
        for case in cases:
            rows.append(_race_case(case, pools(**case.environment)))
            bar.advance(1, f"{case.arch} {case.kind} {case.shape}")
    machine = (
        describe_machine(gpu) | {peer: version(peer) for peer in peers} | ({"held to": "AVX2"} if held_back else {})
    )
    return {"machine": machine, "sgemm_gflops": peak, "cases": rows, "summary": _summary(rows, by_size=bool(gpu))}
