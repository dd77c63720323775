"""The matrix product, in blocks that fit the caches. Having our own keeps BLAS's threads from fighting Numba's."""

from numba import types

from seqlab.arch.backends import CACHE_LINE, Array
from seqlab.arch.backends.cpu.elementwise import call_loop, operands
from seqlab.arch.backends.cpu.jit import LANES, Flag, Int, Matrix, Stack, by_address, inline, kernel
from seqlab.arch.backends.cpu.rows import copy_row
from seqlab.arch.backends.cpu.simd import FLOAT_BYTES
from seqlab.arch.backends.cpu.threads import in_shares, share_of
from seqlab.arch.backends.cpu.tiles import DEPTH, PANEL, TILE_ROWS, copy_square, multiply_tile, panel_on_stack

BLOCK_ROWS = 384  # rows of a that stay in L2 while every panel of b passes over them
CROWDING_STRIDE = 512  # bytes; rows a multiple of this apart fall into too few of the cache's sets
STREAMED, STREAMS = 100_000, 16  # a b of so many numbers, used once, is read along a few whole rows at a time
WORTH_PACKING = 24  # rows of a from which copying a panel of b together pays for itself


@inline
def _even_size(total: int, largest: int) -> int:
    """The size of the fewest equal blocks, of at most `largest`, that cover `total`."""
    if total <= largest:
        return max(total, 1)
    blocks = (total + largest - 1) // largest
    return (total + blocks - 1) // blocks


@by_address
@kernel(Matrix, Matrix)
def _pack_panel(b: Array, panel: Array) -> None:
    """Copy up to PANEL columns of `b`, which is row-major or column-major, to the rows of `panel`."""
    depth, columns = b.shape
    if b.strides[1] == FLOAT_BYTES:
        for k in range(depth):
            copy_row(b, k, panel, k)
    elif b.strides[0] == FLOAT_BYTES and min(depth, columns) >= LANES:
        for column in range(0, columns, LANES):
            for k in range(0, depth, LANES):
                copy_square(b, panel, min(k, depth - LANES), min(column, columns - LANES))  # the last squares overlap
    else:
        for column in range(columns):
            for k in range(depth):
                panel[k, column] = b[k, column]


@in_shares
@kernel(Matrix, Matrix, Int, Int)
def _pack(b: Array, panels: Array, share: int, shares: int) -> None:
    depth, columns = b.shape
    start, stop = share_of(columns, PANEL, share, shares)
    for column in range(start, stop, PANEL):
        _pack_panel(b[:, column : column + PANEL], panels[column // PANEL * depth :])


@kernel(Matrix, Matrix, Int)
def pack(b: Array, panels: Array, threads: int) -> None:
    """Stack the panels of `b` in `panels`, for a matrix that many products will use."""
    _pack(b, panels, threads)


@by_address
@kernel(Matrix, Matrix, Matrix, Flag, Flag, Int, Int, Matrix)
def multiply_columns(a: Array, b: Array, c: Array, add: bool, packed: bool, start: int, stop: int, soon: Array) -> None:
    """c[:, start:stop] (+)= a @ b[:, start:stop]. With `packed`, `b` is what `pack` made.

    The rows of `soon` are brought into the cache on the way.
    """
    rows, depth = a.shape
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    ahead = types.intp(c.ctypes.data)
    pace = 0
    if len(soon):
        sum_steps = max(1, tiles * depth * ((stop - start + PANEL - 1) // PANEL))
        ahead = types.intp(soon.ctypes.data)
        pace = min(CACHE_LINE, len(soon) * soon.strides[0] // sum_steps + 1)
    scratch = panel_on_stack()
    spread = b.strides[0] % CACHE_LINE == 0 and (
        b.strides[0] % CROWDING_STRIDE != 0 or b.strides[0] == PANEL * FLOAT_BYTES
    )
    in_place = b.strides[1] == FLOAT_BYTES and (rows < WORTH_PACKING or spread)
    block_rows, block_depth = _even_size(rows, BLOCK_ROWS), _even_size(depth, DEPTH)
    if in_place and not packed and tiles == 1 and b.size > STREAMED:
        block_depth = STREAMS
    for first_row in range(0, rows, block_rows):
        stop_row = min(first_row + block_rows, rows)
        for k in range(0, max(depth, 1), block_depth):
            a_block = a[:, k : k + block_depth]
            for column in range(start, stop, PANEL):
                c_panel = c[:, column : column + PANEL]
                if packed:
                    panel = b[column // PANEL * depth + k :]
                else:
                    panel = b[k : k + block_depth, column : column + PANEL]
                    if not in_place or panel.shape[1] % LANES:
                        _pack_panel(panel, scratch)
                        panel = scratch
                row = first_row
                while row < stop_row:
                    left = stop_row - row
                    # Two middling tiles are faster than a full one and a sliver.
                    height = left if left <= TILE_ROWS else left // 2 if left < 2 * TILE_ROWS else TILE_ROWS
                    multiply_tile(a_block, panel, c_panel, row, height, add or k > 0, ahead, pace)
                    row, ahead = row + height, ahead + pace * a_block.shape[1]


@inline
def _block(c: Array, share: int, shares: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A share's range of rows and range of columns. By columns, a thread keeps its panels of b in its own cache."""
    rows, columns = c.shape
    evenly = columns % (shares * PANEL) == 0 or columns >= 2 * shares * PANEL
    if evenly and columns >= rows:
        return (0, rows), share_of(columns, PANEL, share, shares)
    return share_of(rows, 1, share, shares), (0, columns)


@in_shares
@kernel(Matrix, Matrix, Matrix, Flag, Int, Int)
def multiply_shared(a: Array, b: Array, c: Array, add: bool, share: int, shares: int) -> None:
    (top, bottom), (left, right) = _block(c, share, shares)
    multiply_columns(a[top:bottom], b, c[top:bottom], add, False, left, right, c[:0])


@in_shares
@kernel(Matrix, Matrix, Matrix, Flag, Int, Int, Int)
def multiply_in_turn(a: Array, panels: Array, c: Array, add: bool, step: int, share: int, shares: int) -> None:
    """For packed weights that a time loop reads at each step, and that may not quite fit in the cache.

    Odd steps take the panels backwards, and so begin with those that the cache still has.
    """
    left, right = share_of(c.shape[1], PANEL, share, shares)
    count = (right - left + PANEL - 1) // PANEL
    for n in range(count):
        column = left + PANEL * (count - 1 - n if step % 2 else n)
        multiply_columns(a, panels, c, add, True, column, min(column + PANEL, right), c[:0])


@kernel(Matrix, Matrix, Matrix, Flag, Int)
def multiply(a: Array, b: Array, c: Array, add: bool, threads: int) -> None:
    """c (+)= a @ b. The rows of `c` are contiguous."""
    multiply_shared(a, b, c, add, threads)


@in_shares
@kernel(Int, Matrix, Matrix, Matrix, Matrix, Int, Int)
def _multiply_then(loop: int, a: Array, b: Array, row: Array, c: Array, share: int, shares: int) -> None:
    (top, bottom), (left, right) = _block(c, share, shares)
    multiply_columns(a[top:bottom], b, c[top:bottom], False, False, left, right, c[:0])
    call_loop(loop, operands((c, row, c)), c.shape[1], top, bottom, left, right)


@kernel(Int, Matrix, Matrix, Matrix, Matrix, Int)
def multiply_then(loop: int, a: Array, b: Array, row: Array, c: Array, threads: int) -> None:
    """c = loop(a @ b, row). Each thread goes on with the block that it has just written."""
    _multiply_then(loop, a, b, row, c, threads)


@in_shares
@kernel(Stack, Stack, Stack, Flag, Int, Int)
def _multiply_stacks(a: Array, b: Array, c: Array, add: bool, share: int, shares: int) -> None:
    start, stop = share_of(len(c), 1, share, shares)
    for n in range(start, stop):
        multiply_columns(a[n], b[n], c[n], add, False, 0, c.shape[2], c[n, :0])


@kernel(Stack, Stack, Stack, Flag, Int)
def multiply_stacks(a: Array, b: Array, c: Array, add: bool, threads: int) -> None:
    _multiply_stacks(a, b, c, add, threads)
