"""Run a table of products and compiled loops, step after step, with no Python in between.

Each thread takes its own rows through every call and step. A call may have any number of operands.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from seqlab.arch.backends import Array, Indices
from seqlab.arch.backends.cpu.elementwise import call_loop
from seqlab.arch.backends.cpu.jit import Int, Matrix, Table, kernel
from seqlab.arch.backends.cpu.launcher import Launcher
from seqlab.arch.backends.cpu.matmul import multiply_columns
from seqlab.arch.backends.cpu.recording import address_of
from seqlab.arch.backends.cpu.simd import FLOAT, FLOAT_BYTES, INT64, Value
from seqlab.arch.backends.cpu.threads import in_shares, share_of

PRODUCT, ADDED_PRODUCT = 0, 1  # in place of a loop's address
APART = 16  # words between two threads' lists of operands, so that they share no cache line


class CallTable:
    def __init__(self) -> None:
        self.calls: list[tuple[int, int, int, int]] = []  # what to call, its width, and its range of the operands
        self.operands: list[tuple[int, int, int, int, int]] = []  # address; bytes a row, step and thread; columns
        self.arrays: list[Array] = []

    def add(self, address: int, width: int, operands: Sequence[Array], per_thread: Array | None = None) -> None:
        """Each thread works on its own row of the operand `per_thread`."""
        self.calls.append((address, width, len(self.operands), len(self.operands) + len(operands)))
        self.arrays += operands
        for operand in operands:
            row = operand.strides[-2] if operand.shape[-2] > 1 else 0
            step = operand.strides[0] if operand.ndim == 3 else 0
            strides = (0, step, row) if operand is per_thread else (row, step, 0)
            self.operands.append((address_of(operand), *strides, operand.shape[-1]))

    def run(self, launcher: Launcher, steps: range, rows: int, threads: int) -> None:
        room = np.empty((threads, 2 * len(self.operands) + APART), np.intp)
        calls, operands = np.array(self.calls, np.intp), np.array(self.operands, np.intp)
        launcher.launch(_run, calls, operands, room, steps.start, steps.stop, steps.step, rows, threads, keep=self)


@intrinsic
def _matrix_at(typing: Any, address: Any, stride: Any, rows: Any, columns: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Value:
        array = context.make_array(Matrix)(context, builder)
        item = INT64(FLOAT_BYTES)
        data = builder.inttoptr(arguments[0], FLOAT.as_pointer())
        populate_array(array, data=data, shape=arguments[2:], strides=[arguments[1], item], itemsize=item, meminfo=None)
        return array._getvalue()

    return Matrix(Int, Int, Int, Int), emit


@in_shares
@kernel(Table, Table, Table, Int, Int, Int, Int, Int, Int)
def _run_share(
    calls: Indices, operands: Indices, room: Indices, start: int, stop: int, stride: int, rows: int,
    share: int, shares: int,
) -> None:  # fmt: skip
    top, bottom = share_of(rows, 1, share, shares)
    table = room[share]
    for step in range(start, stop, stride):
        for n in range(len(calls)):
            address = calls[n, 0]
            width = calls[n, 1]
            first = calls[n, 2]
            end = calls[n, 3]
            for at in range(first, end):
                table[2 * (at - first)] = operands[at, 0] + step * operands[at, 2] + share * operands[at, 3]
                table[2 * (at - first) + 1] = operands[at, 1]
            if address > ADDED_PRODUCT:
                call_loop(address, types.intp(table.ctypes.data), width, top, bottom, 0, width)
            else:
                depth = operands[first, 4]
                a = _matrix_at(table[0] + top * table[1], table[1], bottom - top, depth)
                b = _matrix_at(table[2], table[3], depth, width)
                c = _matrix_at(table[4] + top * table[5], table[5], bottom - top, width)
                multiply_columns(a, b, c, address == ADDED_PRODUCT, False, 0, width, c[:0])


@kernel(Table, Table, Table, Int, Int, Int, Int, Int)
def _run(
    calls: Indices, operands: Indices, room: Indices, start: int, stop: int, stride: int, rows: int, threads: int
) -> None:
    _run_share(calls, operands, room, start, stop, stride, rows, threads)
