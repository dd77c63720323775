"""Peak host memory, measured."""

import tracemalloc
from collections.abc import Callable


def traced_peak[Built](build: Callable[[], Built], use: Callable[[Built], object]) -> int:
    """The most memory held during `use` by what `build` and `use` allocate. Every array of ours comes from NumPy."""
    was_tracing = tracemalloc.is_tracing()
    if not was_tracing:
        tracemalloc.start()
    try:
        before, _ = tracemalloc.get_traced_memory()
        built = build()
        tracemalloc.reset_peak()
        use(built)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
