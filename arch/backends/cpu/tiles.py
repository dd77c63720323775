"""The innermost pieces of a matrix product: a tile of the result held in registers, and a transposed square."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from seqlab.arch.backends.cpu.jit import LANES, REGISTERS, Flag, Int, Matrix
from seqlab.arch.backends.cpu.simd import (
    FLOAT,
    FLOAT_BYTES,
    INT64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Vector,
    constant,
    first_lanes,
    unpack_array,
)

# The largest tile whose sums, one row of b and one number of a all fit in registers.
TILE_ROWS = 6
TILE_VECTORS = REGISTERS // 8
PANEL = TILE_VECTORS * LANES  # columns of a tile
DEPTH = 256  # rows of a panel of b that stay in the nearest caches while every tile passes over them


@intrinsic
def multiply_tile(typing: Any, a: Any, b: Any, c: Any, row: Any, rows: Any, add: Any, ahead: Any, pace: Any) -> Any:
    """c[row : row + rows] (+)= a[row : row + rows] @ b, for up to TILE_ROWS rows and PANEL columns.

    `b` is read in whole vectors, so its rows must be padded to them. Each size of tile gets code of its own.
    Memory is idle meanwhile, so each step of the sum prefetches `pace` more bytes from the address `ahead`.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        a, (_, depth), (a_row, a_step) = unpack_array(context, builder, Matrix, arguments[0])
        b, _, (b_step, _) = unpack_array(context, builder, Matrix, arguments[1])
        c, (_, columns), (c_row, _) = unpack_array(context, builder, Matrix, arguments[2])
        row, rows, add, ahead, pace = arguments[3:]
        a = a.offset(a_row, row)
        c = c.offset(c_row, row)

        def write_tile(height: int, width: int) -> None:
            places = [[c.offset(c_row, r).offset(VECTOR_BYTES, v) for v in range(width)] for r in range(height)]
            sums = [[cgutils.alloca_once_value(builder, constant(builder, 0).value) for _ in line] for line in places]
            for line in places:
                for place in line:
                    place.prefetch()
            with cgutils.for_range(builder, depth) as k:
                Pointer(builder, ahead).offset(pace, k.index).prefetch()
                b_row = [b.offset(b_step, k.index).offset(VECTOR_BYTES, v).load() for v in range(width)]
                for r, line in enumerate(sums):
                    number = a.offset(a_step, k.index).offset(a_row, r).load_scalar()
                    for slot, vector in zip(line, b_row):
                        builder.store((Vector(builder, builder.load(slot)) + number * vector).value, slot)
            totals = [[Vector(builder, builder.load(slot)) for slot in line] for line in sums]
            _store_tile(builder, places, totals, builder.sub(columns, INT64((width - 1) * LANES)), add)

        vectors = builder.udiv(builder.add(columns, INT64(LANES - 1)), INT64(LANES))
        done = builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(rows, INT64(TILE_VECTORS)), vectors), done)
        for height in range(1, TILE_ROWS + 1):
            for width in range(1, TILE_VECTORS + 1):
                builder.position_at_end(block := builder.append_basic_block())
                switch.add_case(INT64(height * TILE_VECTORS + width), block)
                write_tile(height, width)
                builder.branch(done)
        builder.position_at_end(done)

    return types.none(Matrix, Matrix, Matrix, Int, Int, Flag, Int, Int), emit


def _store_tile(
    builder: ir.IRBuilder, places: list[list[Pointer]], totals: list[list[Vector]], last: Value, add: Value
) -> None:
    """Write or add a tile whose last vector has `last` lanes in use."""

    def store(columns: slice, mask: Value | None) -> None:
        pairs = [pair for line, sums in zip(places, totals) for pair in zip(line[columns], sums[columns])]
        with builder.if_else(add) as (adding, writing):
            with adding:
                for place, total in pairs:
                    place.store(place.load(mask) + total, mask)
            with writing:
                for place, total in pairs:
                    place.store(total, mask)

    store(slice(-1), None)
    with builder.if_else(builder.icmp_signed("==", last, INT64(LANES))) as (whole, partial):
        with whole:
            store(slice(-1, None), None)
        with partial:
            store(slice(-1, None), first_lanes(builder, last))


@intrinsic
def copy_square(typing: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Copy the LANES × LANES square at (row, column) from a column-major matrix to a row-major one."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        source, _, (_, column_stride) = unpack_array(context, builder, Matrix, arguments[0])
        target, _, (row_stride, _) = unpack_array(context, builder, Matrix, arguments[1])
        row, column = arguments[2:]
        source = source.offset(FLOAT_BYTES, row).offset(column_stride, column)
        target = target.offset(row_stride, row).offset(FLOAT_BYTES, column)
        half = LANES // 2
        riffles = [[start + n // 2 + n % 2 * LANES for n in range(LANES)] for start in (0, half)]
        vectors = [source.offset(column_stride, n).load() for n in range(LANES)]
        for _ in range(half.bit_length()):  # log₂(LANES) perfect shuffles transpose a square
            vectors = [vectors[n].shuffle(vectors[n + half], lanes) for n in range(half) for lanes in riffles]
        for n, vector in enumerate(vectors):
            target.offset(row_stride, n).store(vector)

    return types.none(Matrix, Matrix, Int, Int), emit


@intrinsic
def panel_on_stack(typing: Any) -> Any:
    """An uninitialised (DEPTH, PANEL) matrix that lives until the calling kernel returns."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Value:
        data = cgutils.alloca_once(builder, FLOAT, size=DEPTH * PANEL)
        data.align = 64
        array = context.make_array(Matrix)(context, builder)
        shape = [INT64(DEPTH), INT64(PANEL)]
        strides = [INT64(PANEL * FLOAT_BYTES), INT64(FLOAT_BYTES)]
        populate_array(array, data=data, shape=shape, strides=strides, itemsize=INT64(FLOAT_BYTES), meminfo=None)
        return array._getvalue()

    return Matrix(), emit
