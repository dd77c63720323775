"""Keep the kernel calls of some work, such as a training step, and make them again with no Python in between.

A call is kept as a list of words: its numbers, and the address, shape and strides of each array. A small generated
function for each kernel turns such a list back into arguments.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from seqlab.arch.backends import Array, Indices
from seqlab.arch.backends.cpu.jit import Int, Matrix, Table, call_kernel, inline, kernel, unchecked
from seqlab.arch.backends.cpu.machine_code import compile_function
from seqlab.arch.backends.cpu.simd import FLOAT, INT64, Value

FROM_WORDS = ir.FunctionType(ir.VoidType(), [INT64])  # call(address of the words)


def address_of(array: Array) -> int:
    return array.__array_interface__["data"][0]


def _words(kind: Any, value: Any) -> list[int]:
    if isinstance(kind, types.Array):
        return [address_of(value), *value.shape, *value.strides]
    if isinstance(kind, types.BaseTuple):
        return [word for pair in zip(kind, value, strict=True) for word in _words(*pair)]
    return [int(np.float32(value).view(np.int32)) if kind == types.float32 else int(value)]


def _argument(builder: ir.IRBuilder, kind: Any, words: Iterator[Value]) -> Value:
    """The reverse of `_words`, as code."""
    context = cpu_target.target_context
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        item = context.get_data_type(kind.dtype)
        data = builder.inttoptr(next(words), item.as_pointer())
        shape, strides = ([next(words) for _ in range(kind.ndim)] for _ in range(2))
        size = INT64(context.get_abi_sizeof(item))
        populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_argument(builder, part, words) for part in kind])
    if kind == types.float32:
        return builder.bitcast(builder.trunc(next(words), ir.IntType(32)), FLOAT)
    return builder.trunc(next(words), context.get_value_type(kind))


@cache
def _caller(compiled: Any) -> int:
    """The address of a function that calls the kernel with the arguments in a list of words."""
    kinds = compiled.signatures[0]
    call = call_kernel(compiled)

    def write(function: ir.Function) -> None:
        builder = ir.IRBuilder(function.append_basic_block())
        start = builder.inttoptr(function.args[0], INT64.as_pointer())
        words = (builder.load(builder.gep(start, [INT64(n)])) for n in range(2**16))
        call(cpu_target.target_context, builder, [_argument(builder, kind, words) for kind in kinds], kinds)
        builder.ret_void()

    return compile_function(FROM_WORDS, write)


@intrinsic
def _call(typing: Any, caller: Any, words: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.call(builder.inttoptr(arguments[0], FROM_WORDS.as_pointer()), arguments[1:])

    return types.none(Int, Int), emit


@intrinsic
def _copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], itemsize=1)

    return types.none(Int, Int, Int), emit


@inline
def _call_all(calls: Indices) -> None:
    for n in range(len(calls)):
        _call(calls[n, 0], calls[n, 1])


@kernel(Table)
def _run(calls: Indices) -> None:
    _call_all(calls)


@kernel(Table, Table, Table, Matrix, Int, returns=Int)
def _run_many(calls: Indices, inputs: Indices, outputs: Indices, watched: Array, count: int) -> int:
    """A row of `inputs` or `outputs` is an array's address, its stack's, and the array's bytes."""
    for step in range(count):
        for n in range(len(inputs)):
            _copy_bytes(inputs[n, 0], inputs[n, 1] + step * inputs[n, 2], inputs[n, 2])
        _call_all(calls)
        for n in range(len(outputs)):
            _copy_bytes(outputs[n, 1] + step * outputs[n, 2], outputs[n, 0], outputs[n, 2])
        if not math.isfinite(watched[0, 0]):
            return step + 1
    return count


_run_unchecked = unchecked(_run)


def _copies(pairs: Sequence[tuple[Array, Array]]) -> Indices:
    for array, stack in pairs:
        assert array.flags.c_contiguous and stack.flags.c_contiguous
        assert (array.dtype, array.size) == (stack.dtype, stack[0].size)
    rows = [(address_of(array), address_of(stack), array.nbytes) for array, stack in pairs]
    return np.array(rows, np.intp).reshape(-1, 3)


class CpuRecording:
    def __init__(self) -> None:
        self.seeks: list[Callable[[int], None]] = []
        self.seeds: list[Array] = []
        self._calls: list[tuple[int, int]] = []
        self._kept: list[Any] = []  # so that no address goes stale

    def add(self, compiled: Any, arguments: Sequence[Any], keep: Any = None) -> Indices:
        """Return the call's words."""
        words = np.array(_words(types.Tuple(compiled.signatures[0]), arguments), np.intp)
        self._calls.append((_caller(compiled), address_of(words)))
        self._kept.append((words, arguments, keep))
        return words

    def finish(self) -> None:
        self._table = np.array(self._calls, np.intp).reshape(-1, 2)

    def run(self) -> None:
        _run_unchecked(self._table)

    def run_many(
        self, inputs: Sequence[tuple[Array, Array]], outputs: Sequence[tuple[Array, Array]], watched: Array
    ) -> int:
        (count,) = {len(stack) for _, stack in (*inputs, *outputs)}
        return _run_many(self._table, _copies(inputs), _copies(outputs), watched, count)
