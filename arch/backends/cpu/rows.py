"""Kernels that go through a matrix row by row: copies by index, sums, and the softmax loss."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, types
from numba.core import cgutils
from numba.extending import intrinsic

from seqlab.arch.backends import Array, Indices
from seqlab.arch.backends.cpu.denormals import flush_denormals, restore_mode
from seqlab.arch.backends.cpu.jit import LANES, Flag, Index, Int, Matrix, Stack, inline, kernel
from seqlab.arch.backends.cpu.simd import (
    INT64,
    Pointer,
    Value,
    Vector,
    broadcast,
    constant,
    for_each_vector,
    map_vectors,
    unpack_array,
)
from seqlab.arch.backends.cpu.simd_math import exp
from seqlab.arch.backends.cpu.threads import in_shares, share_of
from seqlab.arch.backends.noise import noise_at


def _row_update(update: Callable[[Vector, Callable[[], Vector], Vector], Vector]) -> Any:
    """Make f(source, i, target, j, s), which sets target[j] = update(source[i], old target[j], s)."""

    @intrinsic
    def apply(typing: Any, source: Any, i: Any, target: Any, j: Any, scalar: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            source, (_, columns), (source_stride, _) = unpack_array(context, builder, Matrix, arguments[0])
            target, _, (target_stride, _) = unpack_array(context, builder, Matrix, arguments[2])
            source = source.offset(source_stride, arguments[1])
            target = target.offset(target_stride, arguments[3])
            scalar = broadcast(builder, arguments[4])

            def updated(column: Value, mask: Value | None) -> list[tuple[Pointer, Vector]]:
                place = target.offset(column)
                return [(place, update(source.offset(column).load(mask), lambda: place.load(mask), scalar))]

            map_vectors(builder, INT64(0), columns, updated)

        return types.none(Matrix, Int, Matrix, Int, float32), emit

    return apply


def _row_fold(
    term: Callable[[Vector, Vector], Vector], combine: Callable[[Vector, Vector], Vector], start: float, keep: bool
) -> Any:
    """Make f(matrix, i, s), which combines term(x, s) over row i. With `keep`, the terms replace the row."""

    @intrinsic
    def apply(typing: Any, matrix: Any, i: Any, scalar: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Value:
            matrix, (_, columns), (stride, _) = unpack_array(context, builder, Matrix, arguments[0])
            row = matrix.offset(stride, arguments[1])
            scalar = broadcast(builder, arguments[2])
            neutral = constant(builder, start).value
            slot = cgutils.alloca_once_value(builder, neutral)

            def body(column: Value, mask: Value | None) -> None:
                terms = term(row.offset(column).load(mask), scalar)
                if keep:
                    row.offset(column).store(terms, mask)
                terms = terms.masked(mask, constant(builder, start))
                builder.store(combine(Vector(builder, builder.load(slot)), terms).value, slot)

            for_each_vector(builder, INT64(0), columns, body)
            return Vector(builder, builder.load(slot)).across(combine)

        return float32(Matrix, Int, float32), emit

    return apply


_copy_row = _row_update(lambda new, old, _: new)
add_row = _row_update(lambda new, old, scale: old() + scale * new)
_largest = _row_fold(lambda x, _: x, Vector.at_least, -math.inf, keep=False)
_sum_of_squares = _row_fold(lambda x, _: x * x, operator.add, 0.0, keep=False)
_exponentiate = _row_fold(lambda x, shift: exp(x - shift), operator.add, 0.0, keep=True)
_scaled_largest = _row_fold(operator.mul, Vector.at_least, -math.inf, keep=True)
_clear = _row_fold(lambda _, zero: zero, operator.add, 0.0, keep=True)
_scale = _row_fold(operator.mul, operator.add, 0.0, keep=True)

FEW_COLUMNS = 3  # up to which a row is quicker copied number by number
SUMMED_IN_FLOAT32 = 4096  # numbers at a time; longer sums go on in float64


_noise_at = inline(noise_at)


@inline
def copy_row(source: Array, i: int, target: Array, j: int) -> None:
    if source.shape[1] <= FEW_COLUMNS:
        for column in range(min(source.shape[1], FEW_COLUMNS)):
            target[j, column] = source[i, column]
    else:
        _copy_row(source, i, target, j, 1.0)


@kernel(Stack, Stack)
def copy(source: Array, target: Array) -> None:
    for n in range(len(target)):
        for row in range(target.shape[1]):
            if source.strides[2] == target.strides[2] == source.itemsize:
                copy_row(source[n], row, target[n], row)
            else:
                for column in range(target.shape[2]):
                    target[n, row, column] = source[n, row, column]


@kernel(Matrix, Index, Matrix)
def gather(table: Array, rows: Indices, out: Array) -> None:
    for n in range(len(rows)):
        copy_row(table, rows[n], out, n)


@kernel(Matrix, Index, Matrix, Flag)
def scatter(values: Array, rows: Indices, table: Array, add: bool) -> None:
    mode = flush_denormals()
    for n in range(len(rows)):
        if add:
            add_row(values, n, table, rows[n], 1.0)
        else:
            copy_row(values, n, table, rows[n])
    restore_mode(mode)


@in_shares
@kernel(Index, Index, Matrix, Matrix, Matrix, Int, Int)
def _sparse_matmul(
    rows: Indices, columns: Indices, entries: Array, b: Array, out: Array, share: int, shares: int
) -> None:
    """Each row of `out` belongs to one share, so its sum has one order."""
    start, stop = share_of(len(out), 1, share, shares)
    for n in range(len(rows)):
        if start <= rows[n] < stop:
            add_row(b, columns[n], out, rows[n], entries[0, n])


@kernel(Index, Index, Matrix, Matrix, Matrix, Int)
def sparse_matmul(rows: Indices, columns: Indices, entries: Array, b: Array, out: Array, threads: int) -> None:
    _sparse_matmul(rows, columns, entries, b, out, threads)


@kernel(types.uint32, float32[::1])
def fill_with_noise(seed: int, out: Array) -> None:
    for position in range(len(out)):
        out[position] = _noise_at(np.uint32(position), seed)


@in_shares
@kernel(Matrix, types.float64[::1], Int, Int)
def _sums_of_squares(values: Array, sums: Array, share: int, shares: int) -> None:
    # Split as an element-wise loop is, so that each thread finds its share in its cache.
    first, stop = share_of(values.shape[1], LANES, share, shares)
    total = 0.0
    for row in range(len(values)):
        for start in range(first, stop, SUMMED_IN_FLOAT32):
            block = values[:, start : min(start + SUMMED_IN_FLOAT32, stop)]
            part = _sum_of_squares(block, row, 0.0)
            if part < math.inf:
                total += part
            else:  # an exploding gradient can still be clipped when only its square is too large for float32
                for column in range(block.shape[1]):
                    value = np.float64(block[row, column])
                    total += value * value
    sums[share] = total


@kernel(Matrix, types.float64[::1], Matrix)
def norm(values: Array, sums: Array, out: Array) -> None:
    """`sums` has room for each thread's."""
    _sums_of_squares(values, sums, len(sums))
    total = 0.0
    for part in sums:
        total += part
    out[0, 0] = math.sqrt(total)


@in_shares
@kernel(Matrix, Index, Matrix, float32, Int, Int)
def _softmax_loss(logits: Array, targets: Indices, losses: Array, scale: float, share: int, shares: int) -> None:
    start, stop = share_of(len(logits), 1, share, shares)
    for row in range(start, stop):
        shift = _largest(logits, row, 0.0)
        right = logits[row, targets[row]] - shift
        total = _exponentiate(logits, row, shift)
        losses[row, 0] = math.log(total) - right
        _scale(logits, row, scale / total)
        logits[row, targets[row]] -= scale


@kernel(Matrix, Index, Matrix, float32, Int)
def softmax_loss(logits: Array, targets: Indices, losses: Array, scale: float, threads: int) -> None:
    _softmax_loss(logits, targets, losses, scale, threads)


@in_shares
@kernel(Matrix, Index, Index, float32, Int, Int)
def _softmax_rows(scores: Array, first: Indices, stop: Indices, scale: float, share: int, shares: int) -> None:
    top, bottom = share_of(len(scores), 1, share, shares)
    for row in range(top, bottom):
        seen = scores[:, first[row] : stop[row]]
        _scale(seen, row, float32(1) / _exponentiate(seen, row, _scaled_largest(seen, row, scale)))
        _clear(scores[:, : first[row]], row, 0.0)
        _clear(scores[:, stop[row] :], row, 0.0)


@kernel(Matrix, Index, Index, float32, Int)
def softmax_rows(scores: Array, first: Indices, stop: Indices, scale: float, threads: int) -> None:
    _softmax_rows(scores, first, stop, scale, threads)
