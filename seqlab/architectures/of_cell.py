"""The architecture of a cell, ours or a user's: a stack of it, or for a matrix cell residual blocks around it."""

from typing import TYPE_CHECKING, Any

from seqlab.architectures.cell_spec import CellSpec
from seqlab.architectures.recurrent import RecurrentArchitecture
from seqlab.architectures.residual import ResidualArchitecture


class _NamedAfterCell:
    if TYPE_CHECKING:
        spec: CellSpec

    @property
    def name(self) -> str:
        return self.spec.name.lower()

    @property
    def label(self) -> str:
        return self.spec.label

    @property
    def summary(self) -> str:
        return self.spec.summary


class CellStack(_NamedAfterCell, RecurrentArchitecture):  # type: ignore[override]
    spec: CellSpec


class MatrixModel(_NamedAfterCell, ResidualArchitecture):  # type: ignore[override]
    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.specs[0]


def architecture_of(spec: CellSpec, is_matrix: bool) -> CellStack | MatrixModel:
    if is_matrix:
        return MatrixModel.model_construct(specs=(spec,), arguments=spec.arguments)
    return CellStack.model_construct(spec=spec, arguments=spec.arguments)
