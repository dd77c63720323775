"""The peak memory of training, on the host or the GPU."""

from seqlab.arch import get_backend
from seqlab.datasets import Task
from seqlab.settings import Settings
from seqlab.trainer import Trainer


def training_peak(settings: Settings, task: Task) -> int:
    """Parameters, gradients, optimiser state, a batch and its activations."""
    # A tiny model of the same kind goes first, so that the compiler's memory does not count.
    Trainer(settings.but(hidden=1, embedding=settings.embedding and 1, vectors=None, batch=1), task).step()
    return get_backend(settings.backend).peak_bytes(
        lambda: Trainer(settings, task), lambda trainer: trainer.step(task.largest_batch(settings.batch))
    )
