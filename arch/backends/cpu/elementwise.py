"""Turn an equation into a SIMD loop over matrices.

The cached kernels know no equation: they call the loop through its address.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqlab.arch.backends import Array
from seqlab.arch.backends.cpu import simd_math  # noqa: F401  (registers sigmoid, tanh and the rest for vectors)
from seqlab.arch.backends.cpu.jit import LANES, Int, Matrix, kernel
from seqlab.arch.backends.cpu.machine_code import compile_function
from seqlab.arch.backends.cpu.simd import (
    FLOAT_BYTES,
    FLOATS,
    INT64,
    Pointer,
    Value,
    Vector,
    constant,
    for_each_vector,
    map_vectors,
    unpack_array,
)
from seqlab.arch.backends.cpu.threads import in_shares, share_of

# loop(operands, width, first row, stop row, first column, stop column). `operands` is the address of a table with
# each operand's address and row stride. An operand is one or more parts of `width` columns, side by side.
LOOP = ir.FunctionType(ir.VoidType(), [INT64] * 6)


class Loop:
    """`equations(*inputs)` compiled. It gets a list of vectors for each input and returns one for each output.

    `parts` says how many parts each input has. With `scalars`, the last input is that many single numbers. `columns`
    marks the inputs that have one number a row. With `summing`, so do the outputs.
    """

    def __init__(
        self,
        equations: Callable[..., Any],
        parts: Sequence[int],
        scalars: int = 0,
        columns: Sequence[bool] = (),
        summing: bool = False,
    ) -> None:
        self.equations = equations
        self.parts = parts
        self.scalars = scalars
        self.summing = summing
        self.columns = columns or [False] * len(parts)
        self.address = compile_function(LOOP, self._write)

    def _write(self, function: ir.Function) -> None:
        table, width, first_row, stop_row, first_column, stop_column = function.args
        entry, start = function.append_basic_block(), function.append_basic_block()
        builder, preamble = ir.IRBuilder(start), ir.IRBuilder(entry)
        entries = preamble.inttoptr(table, INT64.as_pointer())
        part_bytes = preamble.mul(width, INT64(FLOAT_BYTES))
        first_output = len(self.parts) + bool(self.scalars)
        zero = constant(builder, 0)
        sums: dict[int, Value] = {}

        def row_of(operand: int, row: Value) -> Pointer:
            address, stride = (preamble.load(preamble.gep(entries, [INT64(2 * operand + n)])) for n in (0, 1))
            return Pointer(builder, address).offset(stride, row)

        numbers = [row_of(len(self.parts), 0).offset(FLOAT_BYTES, n).load_scalar() for n in range(self.scalars)]
        with cgutils.for_range(builder, stop_row, start=first_row) as row:
            lone = {n: [row_of(n, row.index).load_scalar()] for n, is_column in enumerate(self.columns) if is_column}

            def results(column: Value, mask: Value | None) -> list[tuple[Pointer, Any]]:
                def places(operand: int, count: int) -> list[Pointer]:
                    return [row_of(operand, row.index).offset(part_bytes, part).offset(column) for part in range(count)]

                inputs = [
                    lone.get(n) or [place.load(mask) for place in places(n, count)]
                    for n, count in enumerate(self.parts)
                ]
                if numbers:
                    inputs.append(numbers)
                outputs = enumerate(self.equations(*inputs), first_output)
                return [pair for n, vectors in outputs for pair in zip(places(n, len(vectors)), vectors)]

            def add_to_sums(column: Value, mask: Value | None) -> None:
                for operand, (_, term) in enumerate(results(column, mask), first_output):
                    if operand not in sums:
                        sums[operand] = preamble.alloca(FLOATS)
                        preamble.store(zero.value, sums[operand])
                    so_far = Vector(builder, builder.load(sums[operand]))
                    builder.store((so_far + term.masked(mask, zero)).value, sums[operand])

            if self.summing:
                for_each_vector(builder, first_column, stop_column, add_to_sums)
            else:
                map_vectors(builder, first_column, stop_column, results)
            for operand, slot in sums.items():
                row_of(operand, row.index).store_scalar(Vector(builder, builder.load(slot)).across(operator.add))
                builder.store(zero.value, slot)
        builder.ret_void()
        preamble.branch(start)


@intrinsic
def operands(typing: Any, matrices: Any) -> Any:
    """Lay out a loop's table for a tuple of matrices, on the caller's stack. A matrix of one row is repeated."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Value:
        table = cgutils.alloca_once(builder, INT64, size=2 * len(matrices))
        for n, matrix in enumerate(cgutils.unpack_tuple(builder, arguments[0])):
            pointer, (rows, _), (stride, _) = unpack_array(context, builder, matrices[n], matrix)
            stride = builder.select(builder.icmp_signed("==", rows, INT64(1)), INT64(0), stride)
            builder.store(builder.ptrtoint(pointer.address, INT64), builder.gep(table, [INT64(2 * n)]))
            builder.store(stride, builder.gep(table, [INT64(2 * n + 1)]))
        return builder.ptrtoint(table, INT64)

    return Int(matrices), emit


@intrinsic
def call_loop(typing: Any, loop: Any, table: Any, width: Any, row: Any, rows: Any, column: Any, columns: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.call(builder.inttoptr(arguments[0], LOOP.as_pointer()), arguments[1:])

    return types.none(*[Int] * 7), emit


@in_shares
@kernel(Int, Int, Int, Int, Int, Int)
def run_shared_loop(loop: int, table: int, rows: int, width: int, share: int, shares: int) -> None:
    if rows >= shares:
        start, stop = share_of(rows, 1, share, shares)
        call_loop(loop, table, width, start, stop, 0, width)
    else:
        start, stop = share_of(width, LANES, share, shares)
        call_loop(loop, table, width, 0, rows, start, stop)


# Numba reads an array's address faster than Python can. So that two kernels serve all, spare places are filled.
FEW_OPERANDS, MOST_OPERANDS = 4, 9


@kernel(Int, Int, Int, Int, *[Matrix] * FEW_OPERANDS)
def run_on_few(loop: int, rows: int, width: int, threads: int, a: Array, b: Array, c: Array, d: Array) -> None:
    run_shared_loop(loop, operands((a, b, c, d)), rows, width, threads)


@kernel(Int, Int, Int, Int, *[Matrix] * MOST_OPERANDS)
def run_on_many(
    loop: int, rows: int, width: int, threads: int,
    a: Array, b: Array, c: Array, d: Array, e: Array, f: Array, g: Array, h: Array, i: Array,
) -> None:  # fmt: skip
    run_shared_loop(loop, operands((a, b, c, d, e, f, g, h, i)), rows, width, threads)
