"""Threads that share a model take turns, since it has one set of buffers."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_all_turns: "weakref.WeakSet[Turns]" = weakref.WeakSet()


class Turns:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._callers: set[int] = set()  # the threads that have begun a pass
        self._last: int | None = None
        _all_turns.add(self)

    def begin(self) -> None:
        """This thread, which holds the lock, starts a forward pass."""
        if (caller := threading.get_ident()) != self._last:
            self._last = caller
            self._callers.add(caller)

    @contextmanager
    def continued(self) -> Iterator[None]:
        """Hold the lock for work that goes on from this thread's last forward pass."""
        with self.lock:
            if (caller := threading.get_ident()) != self._last and caller in self._callers:
                raise RuntimeError(
                    "another thread has run this layer since this one did; to train in several, give each a deep copy"
                )
            yield

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()  # a copy has buffers of its own


def _unlock_all() -> None:
    """A thread that held a lock at a fork is not there in the child to let it go."""
    for turns in _all_turns:
        turns.lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_unlock_all)
