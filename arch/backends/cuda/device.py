"""What the back end asks of a GPU, so that the simulator can stand in for one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from seqlab.arch.backends import Array
from seqlab.arch.backends.cuda.kernel import Kernel


class Chip(NamedTuple):
    capability: tuple[int, int]
    shared_bytes: int  # that one block may ask for
    processors: int


class Device(Protocol):
    name: str
    chip: Chip

    def empty(self, shape: tuple[int, ...]) -> Any: ...
    def owns(self, values: object) -> bool: ...
    def upload(self, values: Array) -> Any: ...
    def download(self, array: Any) -> Array: ...
    def address(self, array: Any) -> int: ...
    def gemm(self, a: Any, b: Any, out: Any, add: bool) -> None: ...
    def load(self, kernel: Kernel) -> Callable[..., None]: ...

    def record(self, launches: Callable[[], None]) -> Callable[[], None]:
        """A CUDA graph: nothing runs until the result is called, which repeats the launches with the same pointers."""

    def synchronise(self) -> None: ...

    def peak_bytes(self, work: Callable[[], object]) -> int: ...


def _as_blas_sees(matrix: Any) -> tuple[bool, int]:
    """Whether its columns rather than its rows are contiguous, and how many numbers lie from one to the next."""
    rows, columns = matrix.shape
    down, across = (stride // 4 for stride in matrix.strides)
    if columns == 1 or across == 1:
        return False, down if rows > 1 else columns
    assert rows == 1 or down == 1, "cuBLAS needs contiguous rows or columns"
    return True, across


def sgemm_arguments(a: Any, b: Any, out: Any, address: Callable[[Any], Any], one: Any, beta: Any) -> tuple[Any, ...]:
    """cuBLAS's arguments for out = a @ b + beta × out. It is column-major, so it is asked for outᵀ = bᵀ aᵀ."""
    (a_transposed, a_pitch), (b_transposed, b_pitch), (out_transposed, out_pitch) = map(_as_blas_sees, (a, b, out))
    assert not out_transposed
    sizes = (out.shape[1], *a.shape)
    factors = (address(b), b_pitch, address(a), a_pitch)
    return int(b_transposed), int(a_transposed), *sizes, one, *factors, beta, address(out), out_pitch
