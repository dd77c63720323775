"""State-space models and linear attention. Each one's equations and initialisation are its file in `arch/cells/`."""

from functools import cache
from typing import Any

from pydantic import Field

from seqlab.arch.cells import MATRIX_CELLS
from seqlab.arch.cells.matrix_equations import MatrixEquations, matrix_equations
from seqlab.architectures.residual import AnyCell, ResidualArchitecture
from seqlab.datasets import Task
from seqlab.settings.options import Reasons

NegativeEigenvalues = Field(False, description="let the delta rule's β reach 2, so that it can reflect the state")


@cache
def built_in_cell(name: str, **options: Any) -> MatrixEquations:
    return matrix_equations(MATRIX_CELLS[name](**options))


class _MatrixModel(ResidualArchitecture):
    def cells(self) -> list[AnyCell]:
        return [built_in_cell(self.name)]


class _DeltaRule(ResidualArchitecture):
    negative_eigenvalues: bool = NegativeEigenvalues

    def cells(self) -> list[AnyCell]:
        return [built_in_cell(self.name, negative_eigenvalues=self.negative_eigenvalues)]


class LinearAttention(_MatrixModel):
    name, label, summary = "linear-attention", "Linear attention", "attention without the softmax, as a recurrence"


class GLA(_MatrixModel):
    name, label, summary = "gla", "GLA", "gated linear attention, with a decay for each key"


class Mamba(_MatrixModel):
    name, label, summary = "mamba", "Mamba", "selective state-space model"


class Mamba2(_MatrixModel):
    name, label, summary = "mamba2", "Mamba-2", "selective state-space model with one decay for each head"


class DeltaNet(_DeltaRule):
    name, label, summary = "deltanet", "DeltaNet", "linear attention that overwrites by the delta rule"


class GatedDeltaNet(_DeltaRule):
    name, label, summary = "gated-deltanet", "Gated DeltaNet", "the delta rule with a decay"


class MLSTM(_MatrixModel):
    name, label, summary = "mlstm", "mLSTM", "xLSTM's cell with a matrix memory"


class LRU(_MatrixModel):
    name, label, summary = "lru", "LRU", "linear recurrent unit, with a complex number for each unit"

    def unused_on(self, task: Task) -> Reasons:
        return super().unused_on(task) | dict.fromkeys(("heads", "key_size"), "the LRU's state has no keys or heads")
