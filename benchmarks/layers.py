"""A layer's forward and backward pass."""

from seqlab.footprint import peak_bytes
from seqlab.speed import with_seqlab
from seqlab.speed.cases import LAYER_SHAPES, RECURRENT, LayerCase


class Layer:
    params = (RECURRENT, LAYER_SHAPES)
    param_names = ("arch", "shape")

    def setup(self, arch: str, shape: tuple[int, int, int, int]) -> None:
        self.case = LayerCase(arch, shape)
        self.work = with_seqlab.layer(self.case)["default"]
        self.work()

    def time_forward_and_backward(self, *_: object) -> None:
        self.work()

    # Not asv's peakmem_, which counts the whole process: imports, set-up and the compiler hide the model.
    def track_peak_memory(self, *_: object) -> int:
        return peak_bytes(lambda: with_seqlab.layer(self.case)["default"], lambda work: work())

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]
