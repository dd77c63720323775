"""Peak memory, measured."""

import tracemalloc
from collections.abc import Callable
from typing import TypeVar

from seqlab.datasets import Task
from seqlab.settings import Settings
from seqlab.trainer import Trainer

Built = TypeVar("Built")


def peak_bytes(build: Callable[[], Built], use: Callable[[Built], object]) -> int:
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


def compile_for(settings: Settings, task: Task) -> None:
    """Take a step with a tiny model of the same kind, so that the compiler's time and memory count towards nothing."""
    Trainer(settings.but(hidden=1, embedding=settings.embedding and 1, vectors=None, batch=1), task).step()


def training_peak(settings: Settings, task: Task) -> int:
    """Parameters, gradients, optimiser state, a batch and its activations."""
    compile_for(settings, task)
    return peak_bytes(lambda: Trainer(settings, task), lambda trainer: trainer.step(task.largest_batch(settings.batch)))
