"""How a kernel is declared, compiled and launched.

A kernel takes a matrix as a bare pointer and a row stride. Numba compiles it to PTX, and CuPy launches that, which
spares each launch the work of Numba's dispatcher.
"""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any
from unittest.mock import patch

import numpy as np
from numba import config, cuda

if TYPE_CHECKING:
    from seqlab.arch.backends.cuda.device import Device

SIMULATED = bool(config.ENABLE_CUDASIM)
# The simulator makes a Python thread for each CUDA thread, so where any number will do it gets few.
THREADS, MOST_BLOCKS = (2, 2) if SIMULATED else (256, 4096)
ALIGNMENT = None if SIMULATED else 16  # of shared arrays, so that four numbers can be read at once

# The types of kernels' arguments.
Floats = Annotated[Any, "a pointer to float32"]
Ints = Annotated[Any, "a pointer to int32"]
Float = Annotated[Any, "a float32"]

device_function: Callable[[Any], Any] = cuda.jit(device=True, **{} if SIMULATED else {"forceinline": True})


@cache
def get_device() -> "Device":
    if SIMULATED:
        from seqlab.arch.backends.cuda.simulator import Simulator

        return Simulator()
    from seqlab.arch.backends.cuda.gpu import Gpu

    return Gpu()


@cache
def _load_compiler() -> None:
    """numba-cuda 0.30 registers np.row_stack as it loads, and NumPy 2.5 has removed that name. So lend it one."""
    with patch.object(np, "row_stack", lambda arrays: None, create=True):
        import_module("numba.cuda.np.arrayobj")


class Kernel:
    """`variant` must tell apart all kernels made from one function: it names the compiled file."""

    def __init__(self, function: Callable[..., None], threads: int = THREADS, shared_bytes: int = 0, variant: str = ""):
        self.function = function
        self.threads = threads
        self.shared_bytes = shared_bytes
        self.variant = variant
        self.argument_types = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]

    @cached_property
    def launch(self) -> Callable[..., None]:
        """launch(blocks, *arguments)."""
        return get_device().load(self)

    def over(self, items: int, *arguments: Any) -> None:
        """Launch a kernel whose threads stride over so many items."""
        if items:
            self.launch(min(-(-items // self.threads), MOST_BLOCKS), *arguments)

    def ptx(self, capability: tuple[int, int]) -> str:
        from numba.cuda import types

        _load_compiler()
        kinds: dict[Any, Any] = {
            Floats: types.CPointer(types.float32),
            Ints: types.CPointer(types.int32),
            Float: types.float32,
        }
        signature = types.void(*(kinds.get(kind, types.int64) for kind in self.argument_types))
        return cuda.compile_ptx(self.function, signature, cc=capability, launch_bounds=(self.threads, 1))[0]


def pitch(matrix: Any) -> int:
    """Numbers from one row to the next. A matrix of one row is repeated."""
    return matrix.strides[0] // 4 if matrix.shape[0] > 1 else 0


def with_pitches(*matrices: Any) -> list[Any]:
    return [argument for matrix in matrices for argument in (matrix, pitch(matrix))]
