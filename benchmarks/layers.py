"""A layer's forward and backward pass."""

from seqlab.arch import get_backend
from seqlab.speed import with_seqlab
from seqlab.speed.cases import LAYER_SHAPES, RECURRENT, LayerCase

from .common import BACKENDS, skip_unless_timeable


class Layer:
    params = (RECURRENT, LAYER_SHAPES, BACKENDS)
    param_names = ("arch", "shape", "backend")

    def setup(self, arch: str, shape: tuple[int, int, int, int], backend: str) -> None:
        skip_unless_timeable(backend)
        self.case = LayerCase(arch, shape, backend)
        self.work = with_seqlab.layer(self.case)["default"]
        self.work()

    def time_forward_and_backward(self, *_: object) -> None:
        self.work()

    # Not asv's peakmem_, which counts the whole process: imports, set-up and the compiler hide the model.
    def track_peak_memory(self, *_: object) -> int:
        return get_backend(self.case.backend).peak_bytes(
            lambda: with_seqlab.layer(self.case)["default"], lambda work: work()
        )

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]
