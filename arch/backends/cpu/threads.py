"""Share a kernel's work between threads, without ever waiting for one that has not begun.

The calling thread offers a share to each helper, does its own, and then takes back every offer that is still open. So
a busy machine, a forked process or a second caller costs only the help. The shares are fixed, and the result does not
depend on who ran them. Numba's `prange` waits for its whole pool instead, aborts in a forked child under GNU OpenMP,
and aborts on a second caller under workqueue.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import loky
import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqlab.arch.backends import CACHE_LINE
from seqlab.arch.backends.cpu.denormals import flush_denormals, restore_mode
from seqlab.arch.backends.cpu.jit import Int, call_kernel, inline, kernel
from seqlab.arch.backends.cpu.simd import INT64

CORES = loky.cpu_count()  # that this process may use
LOOKS, YIELDS = 2000, 100  # a waiting thread looks so often before it yields its core, and yields so often, then sleeps

# Each helper has a mailbox: a few words of memory that it shares with the caller, at these offsets in bytes.
# Mailbox 0 has no helper. Its state says whether any caller is using the others.
STATE, WORK, ARGUMENTS, HELPER_SLEEPS, CALLER_SLEEPS = 0, 8, 16, 24, 40
ITS_LOCK = 8  # after each flag that says a thread sleeps comes the lock on which it does
MAILBOX = 2 * CACHE_LINE
FREE, OFFERED, BEGUN = 0, 1, 2

_python = ctypes.pythonapi
_python.PyMem_RawCalloc.restype = _python.PyThread_allocate_lock.restype = ctypes.c_void_p
# Never freed, since helpers outlive the interpreter.
_address = (_python.PyMem_RawCalloc(ctypes.c_size_t(CORES + 1), ctypes.c_size_t(MAILBOX)) // MAILBOX + 1) * MAILBOX
_mailboxes = np.ctypeslib.as_array((ctypes.c_int64 * (MAILBOX // 8) * CORES).from_address(_address))
_helpers: list[threading.Thread] = []
_hiring = threading.Lock()
HELPERS = WORK  # on mailbox 0: how many there are


def _external(name: str, function: Any, signature: Any) -> Any:
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


if sys.platform == "win32":
    _yield_core = _external("seqlab_yield", ctypes.windll.kernel32.SwitchToThread, types.intc())
else:
    _yield_core = _external("seqlab_yield", ctypes.CDLL(None).sched_yield, types.intc())
_acquire = _external("seqlab_acquire", _python.PyThread_acquire_lock, types.intc(Int, types.intc))
_release = _external("seqlab_release", _python.PyThread_release_lock, types.void(Int))
binding.add_symbol("seqlab_mailboxes", _address)


def _on_a_word(operation: Callable[..., Any]) -> Any:
    """Make f(offset, *numbers), one indivisible operation on a word of the mailboxes."""

    @intrinsic
    def apply(typing: Any, *given: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            module = builder.module
            offset, *numbers = cgutils.unpack_tuple(builder, arguments[0])
            mailboxes = module.globals.get("seqlab_mailboxes") or ir.GlobalVariable(module, INT64, "seqlab_mailboxes")
            word = builder.inttoptr(builder.add(builder.ptrtoint(mailboxes, INT64), offset), INT64.as_pointer())
            return operation(builder, word, *numbers)

        return Int(types.StarArgTuple.from_types(given)), emit

    return apply


_read = _on_a_word(lambda builder, word: builder.load_atomic(word, "seq_cst", 8, typ=INT64))
_swap = _on_a_word(lambda builder, word, new: builder.atomic_rmw("xchg", word, new, "seq_cst"))
_swap_if = _on_a_word(
    lambda builder, word, old, new: builder.extract_value(builder.cmpxchg(word, old, new, "seq_cst"), 0)
)

SHARE = ir.FunctionType(ir.VoidType(), [INT64, INT64])  # work(address of the arguments, which share)


@intrinsic
def _do(typing: Any, work: Any, arguments: Any, share: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], SHARE.as_pointer()), values[1:])

    return types.none(Int, Int, Int), emit


@inline
def _wait_until(mailbox: int, state: int, sleeps: int) -> None:
    looks = 0
    while _read(mailbox + STATE) != state:
        looks += 1
        if looks == LOOKS * YIELDS:
            looks = 0
            _swap(mailbox + sleeps, 1)
            # Whoever lowers the flag decides: if it is the other thread, it also opens the lock.
            if _read(mailbox + STATE) != state or not _swap(mailbox + sleeps, 0):
                _acquire(_read(mailbox + sleeps + ITS_LOCK), 1)
        elif looks % LOOKS == 0:
            _yield_core()


@inline
def _announce(mailbox: int, state: int, sleeps: int) -> None:
    _swap(mailbox + STATE, state)
    if _read(mailbox + sleeps) and _swap(mailbox + sleeps, 0):
        _release(_read(mailbox + sleeps + ITS_LOCK))


@kernel(Int)
def _help(helper: int) -> None:
    flush_denormals()
    mailbox = helper * MAILBOX
    while True:
        _wait_until(mailbox, OFFERED, HELPER_SLEEPS)
        if _swap_if(mailbox + STATE, OFFERED, BEGUN) == OFFERED:
            _do(_read(mailbox + WORK), _read(mailbox + ARGUMENTS), helper)
            _announce(mailbox, FREE, CALLER_SLEEPS)


@kernel(Int, Int, Int)
def _do_all(work: int, arguments: int, shares: int) -> None:
    mode = flush_denormals()
    helped = shares > 1 and _swap_if(STATE, FREE, BEGUN) == FREE
    helpers = min(shares - 1, _read(HELPERS)) if helped else 0
    for mailbox in range(MAILBOX, (helpers + 1) * MAILBOX, MAILBOX):
        _swap(mailbox + WORK, work)
        _swap(mailbox + ARGUMENTS, arguments)
        _announce(mailbox, OFFERED, HELPER_SLEEPS)
    for share in range(shares):
        if not 0 < share <= helpers or _swap_if(share * MAILBOX + STATE, OFFERED, FREE) == OFFERED:
            _do(work, arguments, share)
    for mailbox in range(MAILBOX, (helpers + 1) * MAILBOX, MAILBOX):
        _wait_until(mailbox, FREE, CALLER_SLEEPS)
    if helped:
        _swap(STATE, FREE)
    restore_mode(mode)


_call_do_all = call_kernel(_do_all)


def in_shares(compiled: Any) -> Any:
    """From a kernel f(…, share, shares), make g(…, shares) for other kernels to call. It runs every share."""
    call = call_kernel(compiled)

    @intrinsic
    def run(typing: Any, *given: Any) -> Any:
        packed = types.StarArgTuple.from_types(given)

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            work = ir.Function(builder.module, SHARE, builder.module.get_unique_name("share"))
            work.linkage = "internal"
            inner = ir.IRBuilder(work.append_basic_block())
            stored = inner.inttoptr(work.args[0], arguments[0].type.as_pointer())
            *values, shares = cgutils.unpack_tuple(inner, inner.load(stored))
            call(context, inner, [*values, work.args[1], shares], [*given[:-1], Int, Int])
            inner.ret_void()

            addresses = [builder.ptrtoint(at, INT64) for at in (work, cgutils.alloca_once_value(builder, arguments[0]))]
            _call_do_all(context, builder, [*addresses, builder.extract_value(arguments[0], len(given) - 1)], [Int] * 3)

        return types.none(packed), emit

    return run


@inline
def share_of(total: int, unit: int, share: int, shares: int) -> tuple[int, int]:
    """One share's range of `total` items, cut at the nearest multiples of `unit`."""
    start = (total * share // shares + unit // 2) // unit * unit
    stop = (total * (share + 1) // shares + unit // 2) // unit * unit
    return min(start, total), total if share == shares - 1 else min(stop, total)


def usual_threads() -> int:
    """Numba's setting, but no more than there are cores."""
    return min(numba.get_num_threads(), CORES)


def start_helpers(threads: int) -> None:
    with _hiring:
        for helper in range(len(_helpers) + 1, min(threads, CORES)):
            for sleeps in (HELPER_SLEEPS, CALLER_SLEEPS):
                lock = _mailboxes[helper, (sleeps + ITS_LOCK) // 8] = _python.PyThread_allocate_lock()
                _python.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
            _helpers.append(threading.Thread(target=_help, args=(helper,), name="seqlab helper", daemon=True))
            _helpers[-1].start()
            _mailboxes[0, HELPERS // 8] = helper


def _forget_helpers() -> None:
    """A forked child has none."""
    global _hiring
    _hiring = threading.Lock()
    _helpers.clear()
    _mailboxes.fill(0)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_helpers)
