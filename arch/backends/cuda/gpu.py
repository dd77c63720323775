"""A real GPU, through CuPy. Everything goes to CuPy's current stream, in order, and the host does not wait."""

import gc
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import platformdirs
from cuda.core import Linker, LinkerOptions, ObjectCode
from cupy.cuda import cublas

from seqlab.arch.backends import Array
from seqlab.arch.backends.code_cache import store_code
from seqlab.arch.backends.cuda.device import Chip, sgemm_arguments
from seqlab.arch.backends.cuda.kernel import Float, Kernel

OLDEST = (7, 5)
_SCALARS = np.array([0, 1], np.float32)  # cuBLAS reads α and β through pointers


@cache
def _announce() -> None:
    print("Compiling CUDA kernels. This happens once for each size of layer.", file=sys.stderr, flush=True)


@cache
def _sources() -> bytes:
    here = Path(__file__).parent
    return b"".join(path.read_bytes() for path in (*sorted(here.glob("*.py")), here.parent / "noise.py"))


def machine_code(kernel: Kernel, capability: tuple[int, int]) -> tuple[Path, str]:
    """A cached cubin and the kernel's name in it. The driver could assemble PTX, but only if it is as new as NVVM."""
    compiler = version("numba-cuda"), version("cuda-bindings")
    facts = f"{kernel.function.__qualname__} {kernel.variant} {capability} {compiler}"
    name = hashlib.sha256(_sources() + facts.encode()).hexdigest()[:24]
    path = platformdirs.user_cache_path("seqlab") / "cuda" / f"{name}.cubin"
    if not path.exists():
        _announce()
        ptx = re.sub(r"(?<=\.entry )\w+(?=\()", "kernel", kernel.ptx(capability))
        linked = Linker(
            ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch="sm_{}{}".format(*capability))
        ).link("cubin")
        store_code(path, bytes(linked.code))
    return path, "kernel"


class Gpu:
    def __init__(self) -> None:
        try:
            device = cupy.cuda.Device()
            attributes = device.attributes
            name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"]
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            raise OSError(
                f"the cuda back end found no NVIDIA GPU ({cause}); install its driver, or use the cpu back end"
            ) from None
        self.name = name.decode()
        capability = divmod(int(device.compute_capability), 10)
        if capability < OLDEST:
            raise OSError("the cuda back end needs compute capability {}.{} or later".format(*OLDEST))
        self.chip = Chip(capability, attributes["MaxSharedMemoryPerBlockOptin"], attributes["MultiProcessorCount"])

    def empty(self, shape: tuple[int, ...]) -> Any:
        return cupy.empty(shape, np.float32)

    def owns(self, values: object) -> bool:
        return isinstance(values, cupy.ndarray)

    def upload(self, values: Array) -> Any:
        return cupy.asarray(values)  # through pinned memory, so it does not wait for the stream

    def download(self, array: Any) -> Array:
        return cupy.asnumpy(array)

    def address(self, array: Any) -> int:
        return array.data.ptr

    def gemm(self, a: Any, b: Any, out: Any, add: bool) -> None:
        # CuPy's own gemm would copy a slice of columns. cuBLAS takes it as it lies; its default mode has no TF32.
        scalars = _SCALARS.ctypes.data
        handle = cupy.cuda.device.get_cublas_handle()
        cublas.sgemm(handle, *sgemm_arguments(a, b, out, self.address, one=scalars + 4, beta=scalars + 4 * add))

    def load(self, kernel: Kernel) -> Callable[..., None]:
        path, name = machine_code(kernel, self.chip.capability)
        function = cupy.RawModule(path=str(path)).get_function(name)
        if kernel.shared_bytes:
            function.max_dynamic_shared_size_bytes = kernel.shared_bytes
        # CuPy passes an array as its pointer and an int as 64 bits, but it would make a float 64 bits too.
        floats = [n for n, kind in enumerate(kernel.argument_types) if kind == Float]

        def launch(blocks: int, *given: Any) -> None:
            arguments = list(given)
            for n in floats:
                arguments[n] = np.float32(arguments[n])
            function((blocks,), (kernel.threads,), tuple(arguments), shared_mem=kernel.shared_bytes)

        return launch

    def record(self, launches: Callable[[], None]) -> Callable[[], None]:
        with cupy.cuda.Stream(non_blocking=True) as stream:  # the default stream cannot be captured
            stream.begin_capture()
            try:
                launches()
            finally:
                graph = stream.end_capture()
        return graph.launch

    def synchronise(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def peak_bytes(self, work: Callable[[], object]) -> int:
        cupy.get_default_memory_pool().free_all_blocks()  # a pool that runs out frees only its own blocks
        pool = cupy.cuda.MemoryPool()  # which keeps what is freed, so its total is the high-water mark
        try:
            with cupy.cuda.using_allocator(pool.malloc):
                work()
            self.synchronise()
            return pool.total_bytes()
        finally:
            gc.collect()
            pool.free_all_blocks()
