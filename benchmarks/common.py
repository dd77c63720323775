"""Which back ends are timed."""

from seqlab.speed.race import timeable_backend

BACKENDS = ("cpu", "cuda")


def skip_unless_timeable(backend: str) -> None:
    try:
        timeable_backend(backend)
    except OSError as error:
        raise NotImplementedError from error  # asv's way to skip
