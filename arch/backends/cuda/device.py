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
