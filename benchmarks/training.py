"""Whole training steps and short runs, for every architecture."""

import seqlab
from seqlab.footprint import training_peak
from seqlab.speed import with_seqlab
from seqlab.speed.cases import RECURRENT, STEP_SHAPES, StepCase
from seqlab.tasks import load_task

from .common import BACKENDS, skip_unless_timeable

NETWORKS = ("ffnn", *RECURRENT)


class Step:
    params = (NETWORKS, STEP_SHAPES, BACKENDS)
    param_names = ("arch", "shape", "backend")

    def setup(self, arch: str, shape: tuple[int, int, int], backend: str) -> None:
        skip_unless_timeable(backend)
        self.case = StepCase(arch, shape, backend)
        self.work = with_seqlab.step(self.case)["default"]
        self.work()

    def time_step(self, *_: object) -> None:
        self.work()

    def track_peak_memory(self, *_: object) -> int:
        settings = self.case.settings()
        return training_peak(settings, load_task(settings))

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]


class Accuracy:
    """Validation scores, as errors: asv takes a rise for a regression."""

    params = NETWORKS
    param_names = ("arch",)

    def track_order_error(self, arch: str) -> float:
        return 1 - (seqlab.train(arch, "order", length=100, steps=300).valid_score or 0)

    def track_text_bits(self, arch: str) -> float | None:
        return seqlab.train(arch, "pydoc", params=50_000, steps=200).valid_score

    track_order_error.unit = "share wrong"  # type: ignore[attr-defined]
    track_text_bits.unit = "bits per character"  # type: ignore[attr-defined]
