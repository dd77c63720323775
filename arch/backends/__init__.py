"""What a back end must provide. Layers, models and optimisers are written once, against this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from seqlab.arch.backends.peak import traced_peak
from seqlab.arch.cells import Cell
from seqlab.arch.checks import fits_in_memory, known
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes

if TYPE_CHECKING:
    from seqlab.arch.backends.step_calls import StepCall

type Array = NDArray[Any]
type Indices = NDArray[np.intp]  # always on the host
type Scalar = Any  # a float, or a back end's array of one number, which is read when the kernel runs

BACKENDS = ("cpu", "numpy", "cuda")
CACHE_LINE, WORTH_ALIGNING = 64, 4096  # bytes


class CellWeights(NamedTuple):
    """One direction of one recurrent layer. Columns go gate by gate, in the order of `Cell.gates`."""

    input: Array  # W: (features, gates reading x × hidden)
    state: Array  # U: (hidden, gates reading h × hidden)
    bias: Array  # b: (1, gates × hidden)
    inner: Array  # V: (hidden, the cell's `matrices` × hidden)


class Recurrence(Protocol):
    """A cell run over time in one direction. Sequences arrive as rows: step t of sequence b is row t × batch + b."""

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        """Turn `state` (batch, states × hidden) into the final state, and write the real rows of `y`."""

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        """Turn `d_state` from the final state's gradient into the initial state's, and write `gradients`.

        The real rows of `dx` are written going forwards in time and added to going backwards.
        """


class Scan(Protocol):
    """A matrix cell run over time in one direction. It keeps a state now and then, and BPTT recomputes the others.

    Each gate is (time × batch, heads × its size). The rows of padding are neither read nor written.
    """

    def forward(
        self, gates: Sequence[Array], weights: Array, lengths: Indices | None, state: Array, y: Array, learning: bool
    ) -> None:
        """Advance `state` (batch, all states) and write `y`. Only with `learning` may `backward` follow."""

    def backward(self, dy: Array, d_state: Array, d_gates: Sequence[Array], d_weights: Array) -> None:
        """Take `d_state` back to the start and write the gradients. `d_gates` may be the gates themselves."""


class Recording(Protocol):
    """Kernel calls that can be made again with no Python in between, on whatever their arrays then hold."""

    seeks: list[Callable[[int], None]]  # those given to `at_position`; to be called first
    seeds: list[Array]  # where the seed of each call of `noise` lies

    def run(self) -> None: ...

    def run_many(
        self, inputs: Sequence[tuple[Array, Array]], outputs: Sequence[tuple[Array, Array]], watched: Array
    ) -> int:
        """Run once for each row of the stacks, or until the number `watched` is not finite. Return how often.

        Each pair is an array and a stack. An input gets its row before the run, and an output gives it afterwards.
        """


class Backend(ABC):
    name: str
    dtype: np.dtype[Any]
    on_host = True  # whether its arrays are NumPy's. If not, they meet NumPy's only through `put` and `host`
    device_name: str | None = None
    records = False  # whether it has `record`
    regrown = 0  # how often a buffer has been replaced by a larger one, which leaves the old one to any recording

    def record(self, work: Callable[[], object]) -> "Recording":
        """Do the work, and keep its kernel calls. Every write to an array must go through the back end."""
        raise NotImplementedError

    def empty(self, *shape: int) -> Array:
        """An array that starts on a cache line, unless it is too small for that to pay."""
        if (size := math.prod(shape) * self.dtype.itemsize) < WORTH_ALIGNING:
            return np.empty(shape, self.dtype)
        fits_in_memory(f"an array of shape {shape}", size)
        raw = np.empty(size + CACHE_LINE, np.uint8)
        return np.ndarray(shape, self.dtype, raw, -raw.ctypes.data % CACHE_LINE)

    def zeros(self, *shape: int) -> Array:
        array = self.empty(*shape)
        array.fill(0)
        return array

    def clear(self, matrix: Array) -> None:
        """Zero an array that is contiguous, or a matrix."""
        matrix.fill(0)

    def owns(self, values: object) -> bool:
        return isinstance(values, np.ndarray)

    def is_plain(self, array: Array) -> bool:
        """Whether kernels can take one of its arrays as it lies in memory."""
        return array.flags.carray

    def put(self, values: Any, out: Array) -> None:
        """Copy a NumPy array, or one of the back end's, to `out`."""
        out[...] = values

    def host(self, array: Array) -> Array:
        """The array in NumPy, copied only if it lies elsewhere."""
        return array

    def at_position(self, seek: Callable[[int], None], read: int) -> None:
        """Call `seek(read)`, which fills the host arrays that depend on how many steps of a stream have been read."""
        seek(read)

    def synchronise(self) -> None:  # noqa: B027
        """Wait for the work that has been asked for."""

    def peak_bytes[Built](self, build: Callable[[], Built], use: Callable[[Built], object]) -> int:
        """The most memory that `build` and then `use` hold."""
        return traced_peak(build, use)

    @abstractmethod
    def recurrence(self, cell: Cell, reverse: bool) -> Recurrence: ...

    @abstractmethod
    def scan(self, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> Scan: ...

    def repeat(self, steps: range, calls: Sequence["StepCall"]) -> None:
        """A time loop of several calls a step, none of which mixes the rows of the batch."""
        for step in steps:
            for call in calls:
                call.run(self, step)

    @abstractmethod
    def matmul(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        """out = a @ b, or out += a @ b."""

    def matmul_then(self, equation: Callable[..., Any], a: Array, b: Array, row: Array, out: Array) -> None:
        """out = equation(a @ b, row)."""
        self.matmul(a, b, out)
        self.map(equation, (out, row), (out,))

    @abstractmethod
    def map(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        """outputs = equation(*inputs, *scalars), element by element. An input's lone row or column repeats."""

    @abstractmethod
    def row_sums(
        self, equation: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], *scalars: Scalar
    ) -> None:
        """As `map`, but each output is a column, of sums along the rows. The first input has the full shape."""

    @abstractmethod
    def map_parts(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], width: int
    ) -> None:
        """As `map`, but each matrix is a list of parts of `width` columns, as a cell's gates and states are."""

    def map_and_sum(
        self, equations: Callable[..., Any], inputs: Sequence[Array], outputs: Sequence[Array], sums: Array, width: int
    ) -> None:
        """As `map_parts`, with one more result, which is summed over all rows into the row `sums`."""
        scratch = Buffers(self)
        terms = scratch.get("terms", len(outputs[0]), sums.shape[1])
        self.map_parts(equations, inputs, (*outputs, terms), width)
        self.matmul(scratch.ones(len(terms)), terms, sums)

    @abstractmethod
    def matmuls(self, a: Array, b: Array, out: Array, add: bool = False) -> None:
        """`matmul` for each matrix of three stacks."""

    @abstractmethod
    def softmax_rows(self, scores: Array, first: Indices, stop: Indices, scale: float = 1.0) -> None:
        """In place: the softmax of `scale` × each row's columns from `first` up to `stop`, and 0 in the others."""

    @abstractmethod
    def gather(self, table: Array, rows: Indices, out: Array) -> None:
        """out[n] = table[rows[n]]."""

    def scatter(self, values: Array, rows: Indices, table: Array) -> None:
        """table[rows[n]] = values[n], for rows that mostly follow one another."""
        breaks = np.flatnonzero(np.diff(rows) != 1) + 1
        for start, stop in pairwise([0, *breaks.tolist(), len(rows)]):
            first = int(rows[start])
            table[first : first + stop - start] = values[start:stop]

    @abstractmethod
    def scatter_add(self, values: Array, rows: Indices, table: Array) -> None:
        """table[rows[n]] += values[n]."""

    @abstractmethod
    def sparse_matmul(self, rows: Indices, columns: Indices, entries: Array, b: Array, out: Array) -> None:
        """out += a @ b, where a is zero but for a[rows[n], columns[n]] = entries[0, n]."""

    @abstractmethod
    def noise(self, seed: int, out: Array) -> None:
        """Fill a contiguous matrix with `noise_at` each of its positions."""

    @abstractmethod
    def norm(self, values: Array, out: Array) -> None:
        """Write the root of the sum of a contiguous matrix's squares to `out`, which has one number."""

    @abstractmethod
    def softmax_loss(self, logits: Array, targets: Indices, losses: Array, scale: float) -> None:
        """Write each row's −log softmax(logits)[target] to `losses`, and `scale` × its gradient over `logits`."""


def lone_columns(inputs: Sequence[Array], width: int) -> tuple[bool, ...]:
    return tuple([matrix.shape[1] < width for matrix in inputs])


def part_counts(inputs: Sequence[Array], width: int) -> tuple[int, ...]:
    """A lone column is one part."""
    return tuple([matrix.shape[1] // width or matrix.shape[1] for matrix in inputs])


def on_single_parts(equation: Callable[..., Any]) -> Callable[..., list[list[Any]]]:
    """An equation for `map`, as one for `map_parts`."""

    def on_operands(*operands: list[Any]) -> list[list[Any]]:
        results = equation(*(value for operand in operands for value in operand))
        return [[result] for result in (results if isinstance(results, tuple) else (results,))]

    return on_operands


def get_backend(backend: str | Backend) -> Backend:
    if isinstance(backend, Backend):
        return backend
    return import_module(f"seqlab.arch.backends.{known(backend, BACKENDS, 'back end')}").make_backend()


class Buffers:
    """Named scratch arrays that grow when they must and are otherwise reused from step to step."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._memory: dict[str, Array] = {}
        self._views: dict[str, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self.backend,)  # a copy starts empty

    def get(self, name: str, *shape: int) -> Array:
        view = self._views.get(name)
        if view is not None and view.shape == shape:
            return view
        size = math.prod(shape)
        if view is None or self._memory[name].size < size:
            # Let go of the smaller array first, so that the two never count towards the peak together.
            self.backend.regrown += view is not None
            view = None
            self._views.pop(name, None)
            self._memory.pop(name, None)
            self._memory[name] = self.backend.empty(size)
        view = self._views[name] = self._memory[name][:size].reshape(shape)
        return view

    def zeros(self, name: str, *shape: int) -> Array:
        view = self.get(name, *shape)
        self.backend.clear(view)
        return view

    def ones(self, count: int) -> Array:
        """A row, whose product with a matrix sums each column."""
        known = self._views.get("ones")
        if (row := self.get("ones", 1, count)) is not known:
            row.fill(1)
        return row

    def copy(self, name: str, values: Array) -> Array:
        """`values`, contiguous and in the back end's precision."""
        view = self.get(name, *values.shape)
        self.backend.put(values, view)
        return view

    def borrow(self, name: str, values: Array) -> Array:
        """As `copy`, for values that are only read, and so need no copy if the kernels can take them as they are."""
        backend = self.backend
        ready = backend.owns(values) and values.dtype == backend.dtype and backend.is_plain(values)
        return values if ready else self.copy(name, values)
