"""The time loop for larger layers: one product and one gate kernel a step.

CuPy cannot capture cuBLAS in a graph, so the product is our own. It has few rows, and would leave most of a GPU idle
unless its depth were also cut into slices; the gate kernel adds the slices up.
"""

from functools import cache

from numba import cuda
from numpy import float32

from seqlab.arch.backends.cuda.kernel import ALIGNMENT, SIMULATED, Floats, Ints, Kernel, device_function
from seqlab.arch.backends.cuda.tracing import trace
from seqlab.arch.backends.cuda.units import token_row, units
from seqlab.arch.cells import Cell

PATCH = 4  # a thread computes a square of this side
ROWS, COLUMNS, DEPTH = (4, 8, 2) if SIMULATED else (32, 64, 32)  # a block's tile, and the depth that it reads at once
TILE_THREADS = ROWS * COLUMNS // PATCH**2
A_PITCH = ROWS + PATCH  # a's tile is stored transposed; the padding spreads those writes over the memory banks
SUMS, A_SIZE, B_SIZE = PATCH * PATCH, DEPTH * A_PITCH, DEPTH * COLUMNS

_clear = trace(lambda: [[0] * SUMS], []).function
_add_outer = trace(
    lambda sums, a, b: [[sums[n] + a[n // PATCH] * b[n % PATCH] for n in range(SUMS)]], (SUMS, PATCH, PATCH)
).function


def _sliced_product(
    a: Floats, a_pitch: int, b: Floats, slices: Floats, rows: int, depth: int, columns: int, span: int
) -> None:
    """slices[s] = a[:, s × span : (s + 1) × span] @ b[s × span : (s + 1) × span]."""
    a_tile = cuda.shared.array(A_SIZE, float32, alignment=ALIGNMENT)
    b_tile = cuda.shared.array(B_SIZE, float32, alignment=ALIGNMENT)
    sums = cuda.local.array(SUMS, float32)
    thread = cuda.threadIdx.x
    block = cuda.blockIdx.x
    across, down = (columns + COLUMNS - 1) // COLUMNS, (rows + ROWS - 1) // ROWS
    left = block % across * COLUMNS
    top = block // across % down * ROWS
    which = block // (across * down)
    row, column = thread // (COLUMNS // PATCH) * PATCH, thread % (COLUMNS // PATCH) * PATCH
    stop = min(depth, (which + 1) * span)
    _clear((sums, 0, 1))
    for start in range(which * span, stop, DEPTH):
        for n in range(ROWS * DEPTH // TILE_THREADS):
            r = (n * TILE_THREADS + thread) // DEPTH
            k = (n * TILE_THREADS + thread) % DEPTH
            inside = top + r < rows and start + k < stop
            a_tile[k * A_PITCH + r] = a[(top + r) * a_pitch + start + k] if inside else float32(0)
        for n in range(B_SIZE // TILE_THREADS):
            k = (n * TILE_THREADS + thread) // COLUMNS
            c = (n * TILE_THREADS + thread) % COLUMNS
            inside = left + c < columns and start + k < stop
            b_tile[k * COLUMNS + c] = b[(start + k) * columns + left + c] if inside else float32(0)
        cuda.syncthreads()
        for k in range(DEPTH):
            _add_outer((sums, 0, 1), (a_tile, k * A_PITCH + row, 1), (b_tile, k * COLUMNS + column, 1), (sums, 0, 1))
        cuda.syncthreads()
    for r in range(PATCH):
        for c in range(PATCH):
            if top + row + r < rows and left + column + c < columns:
                slices[(which * rows + top + row + r) * columns + left + column + c] = sums[r * PATCH + c]


sliced_product = Kernel(_sliced_product, TILE_THREADS)


def slicing(rows: int, depth: int, columns: int, processors: int) -> tuple[int, int, int]:
    """Blocks, slices and the depth of each, for a few blocks on every processor."""
    tiles = max(1, -(-rows // ROWS) * -(-columns // COLUMNS))
    span = max(1, -(-depth * tiles // (3 * processors * DEPTH))) * DEPTH
    slices = -(-depth // span)
    return tiles * slices, slices, span


@device_function
def _total(slices: Floats, at: int, count: int, size: int) -> Floats:
    total = float32(0)
    for n in range(count):
        total += slices[n * size + at]
    return total


@cache
def gate_kernels(cell: Cell) -> tuple[Kernel, Kernel]:
    advance, backpropagate, source, _, gates, biases, states, taped = units(cell)
    summed = max(gates, 1)

    def forward(
        step: int, slices: Floats, count: int, hidden: int, b: Floats, z: Floats, tape: Floats, state: Floats,
        y: Floats, y_pitch: int, has_y: int, lengths: Ints, batch: int, reverse: int,
    ) -> None:  # fmt: skip
        from_state = cuda.local.array(summed, float32)
        for n in range(cuda.grid(1), batch * hidden, cuda.gridsize(1)):
            sequence = n // hidden
            unit = n % hidden
            if step < lengths[sequence]:
                for gate in range(gates):
                    from_state[gate] = _total(
                        slices, (sequence * gates + gate) * hidden + unit, count, batch * gates * hidden
                    )
                row = token_row(step, lengths[sequence], reverse, batch, sequence)
                carried = (state, sequence * states * hidden + unit, hidden)
                unit_tape = (tape, row * taped * hidden + unit, hidden)
                advance(
                    (z, row * biases * hidden + unit, hidden),
                    (from_state, 0, 1),
                    (b, unit, hidden),
                    carried,
                    carried,
                    unit_tape,
                )
                if has_y:
                    y[row * y_pitch + unit] = state[carried[1]]

    def backward(
        step: int, slices: Floats, count: int, hidden: int, dz_state: Floats, dz: Floats, tape: Floats, d_state: Floats,
        dy: Floats, dy_pitch: int, has_dy: int, lengths: Ints, batch: int, reverse: int,
    ) -> None:  # fmt: skip
        """`slices` is the later step's `dz_state` through U. Step −1 only adds that in."""
        dh = cuda.local.array(2, float32)  # from y, and through U
        for n in range(cuda.grid(1), batch * hidden, cuda.gridsize(1)):
            sequence = n // hidden
            unit = n % hidden
            carried = d_state, sequence * states * hidden + unit, hidden
            dh[1] = _total(slices, n, count, batch * hidden) if step + 1 < lengths[sequence] else float32(0)
            if step < 0:
                d_state[carried[1]] += dh[1]
            elif step < lengths[sequence]:
                row = token_row(step, lengths[sequence], reverse, batch, sequence)
                dh[0] = dy[row * dy_pitch + unit] if has_dy else float32(0)
                unit_dz = (dz, row * biases * hidden + unit, hidden)
                fed = (dz_state, sequence * gates * hidden + unit, hidden)
                backpropagate(
                    (tape, row * taped * hidden + unit, hidden), carried, (dh, 0, 0), (dh, 1, 0), unit_dz, fed, carried
                )

    return Kernel(forward, variant=source), Kernel(backward, variant=source)
