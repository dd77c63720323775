"""The race's workloads, for every architecture, back end and kind of job."""

from typing import Any

from seqlab.arch.cells import MATRIX_CELLS
from seqlab.architectures import ARCHITECTURES
from seqlab.speed import cases, shapes
from seqlab.speed.cases import Case
from seqlab.speed.matrix_cases import ScanCase
from seqlab.speed.run_cases import RunsCase, TokenCase

from .common import BACKENDS, _Workload


class Layer(_Workload):
    params = (shapes.RECURRENT, shapes.LAYER_SHAPES[1::2], BACKENDS)
    param_names = ("arch", "shape", "backend")

    def case(self, *parameters: Any) -> Case:
        return cases.LayerCase(*parameters)


class Step(_Workload):
    params = [name for name, architecture in ARCHITECTURES.items() if not architecture.jobs], (*BACKENDS, "numpy")
    param_names = "arch", "backend"

    def case(self, *parameters: Any) -> Case:
        return cases.StepCase(parameters[0], shapes.STEP_SHAPES[0], parameters[1])


class Runs(_Workload):
    params = (list(shapes.RUNS_HIDDEN), (10, 100))
    param_names = ("arch", "lag")

    def case(self, *parameters: Any) -> Case:
        arch, lag = parameters
        return RunsCase(arch, (lag, 16, shapes.RUNS_HIDDEN[arch]))


class Token(_Workload):
    params = ("lstm", "transformer", "gated-deltanet")
    param_names = ("arch",)

    def case(self, *parameters: Any) -> Case:
        return TokenCase(parameters[0], (50_000, 256))


class Scan(_Workload):
    params = (list(MATRIX_CELLS), shapes.SCAN_SHAPES[:1], BACKENDS)
    param_names = ("arch", "shape", "backend")

    def case(self, *parameters: Any) -> Case:
        return ScanCase(*parameters)


class Other(_Workload):
    """The first case of each remaining kind of race."""

    params = ("forward", "inference", "ffnn", "ragged", "vanishing")
    param_names = ("kind",)

    def case(self, *parameters: Any) -> Case:
        return shapes.FIXED[parameters[0]][0]


class EncoderDecoder(_Workload):
    params = (("seq2seq", "attention", "pointer"), BACKENDS)
    param_names = ("arch", "backend")

    def case(self, *parameters: Any) -> Case:
        return cases.ModelCase(parameters[0], ("reversal", 20), parameters[1])


class Epoch(_Workload):
    params = [f"{arch} {data}" for arch, data in shapes.EPOCHS]
    param_names = ("job",)

    def case(self, *parameters: Any) -> Case:
        arch, data = parameters[0].split()
        return cases.EpochCase(arch, (data,))
