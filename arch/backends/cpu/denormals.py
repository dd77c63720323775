"""Flush denormal numbers to zero. Vanishing gradients are denormal, and on some processors many times slower."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqlab.arch.backends.cpu.jit import IS_ARM, IS_X86, inline
from seqlab.arch.backends.cpu.simd import INT32, INT64, call_llvm

FLUSH_BITS = 0x8040 if IS_X86 else 1 << 24  # MXCSR's flush-to-zero and denormals-are-zero; FPCR's FZ


@intrinsic
def _get_mode(typing: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        if IS_X86:
            slot = cgutils.alloca_once(builder, INT32)
            call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
            return builder.zext(builder.load(slot), INT64)
        return call_llvm(builder, "llvm.aarch64.get.fpcr", INT64) if IS_ARM else INT64(0)

    return types.int64(), emit


@intrinsic
def restore_mode(typing: Any, mode: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        if IS_X86:
            slot = cgutils.alloca_once_value(builder, builder.trunc(arguments[0], INT32))
            call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
        elif IS_ARM:
            call_llvm(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), arguments[0])

    return types.none(types.int64), emit


@inline
def flush_denormals() -> int:
    """Start flushing on this thread, and return the mode to give to `restore_mode`."""
    mode = _get_mode()
    if mode & FLUSH_BITS != FLUSH_BITS:
        restore_mode(mode | FLUSH_BITS)
    return mode
