"""What the benchmarks share."""

from collections.abc import Callable
from typing import Any

from seqlab.speed import with_seqlab
from seqlab.speed.cases import Case
from seqlab.speed.race import timeable_backend

BACKENDS = ("cpu", "cuda")


def unit(name: str) -> Callable[[Any], Any]:
    def label(benchmark: Any) -> Any:
        benchmark.unit = name
        return benchmark

    return label


class _Workload:
    """The time and the peak memory of one of the race's cases. asv passes over a name that begins with _."""

    number = 0
    repeat = (3, 10, 2.0)
    warmup_time = 0.05

    def case(self, *parameters: Any) -> Case:
        raise TypeError("a workload must say which case it is")

    def setup(self, *parameters: Any) -> None:
        try:
            self.chosen = self.case(*parameters)
            if self.chosen.backend != "numpy":
                timeable_backend(self.chosen.backend)
            self.make = getattr(with_seqlab, self.chosen.kind)
            self.work = self.make(self.chosen)["default"]
        except OSError as error:  # no GPU, or no way to get the corpus
            raise NotImplementedError from error  # asv's way to skip
        self.work()

    def time_work(self, *_: Any) -> None:
        self.work()

    # Not asv's peakmem_, which counts the whole process: imports, set-up and the compiler would hide the model.
    @unit("bytes")
    def track_peak_memory(self, *_: Any) -> int:
        return with_seqlab.peak_bytes(self.chosen, self.make)
