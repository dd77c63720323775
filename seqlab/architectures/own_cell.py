"""A user's recurrent cell. It is reduced to its equations, which is all that a worker or a saved model needs."""

from abc import abstractmethod
from typing import Any, Self

from seqlab.arch import Cell
from seqlab.arch.cells.matrix_equations import MatrixEquations, matrix_equations
from seqlab.arch.cells.traced import Equations, TracedCell, equations_of
from seqlab.arch.checks import blame
from seqlab.architectures.network import NetworkArchitecture
from seqlab.architectures.own_name import NamedAfterClass
from seqlab.architectures.recurrent import RecurrentArchitecture
from seqlab.architectures.residual import AnyCell, ResidualArchitecture
from seqlab.own.arguments import arguments_of
from seqlab.own.files import OWN_CODE, OwnClass, register
from seqlab.settings.options import Values


class _OwnEquations(NamedAfterClass, NetworkArchitecture):  # type: ignore[override]
    summary = "a cell of your own"

    class_name: str
    code: str | None = None
    equations: Any = None  # once its arguments are known

    @staticmethod
    @abstractmethod
    def trace(cell: Any) -> Any: ...

    @classmethod
    def of(cls, found: OwnClass) -> Self:
        return cls(class_name=found.make.__name__, code=register(found), arguments=arguments_of(found.make))

    @classmethod
    def of_instance(cls, cell: Any) -> Self:
        """Its arguments have been given already."""
        return cls(class_name=type(cell).__name__, equations=cls.trace(cell))

    def with_arguments(self, values: Values) -> Self:
        cell = super().with_arguments(values)
        return cell.but(equations=self.trace(cell._instance())) if self.code else cell

    def _instance(self) -> Any:
        try:
            return OWN_CODE[str(self.code)].make(**self.argument_values())
        except Exception as error:
            raise ValueError(f"{self.class_name} cannot be made: {blame(error)}") from None

    def identity(self) -> object:
        return repr(self.equations), self.vectors_checksum


class OwnCell(_OwnEquations, RecurrentArchitecture):  # type: ignore[override]
    equations: Equations | None = None

    @staticmethod
    def trace(cell: Any) -> Equations:
        return equations_of(cell)

    def cell(self) -> Cell:
        assert self.equations
        return TracedCell(self.equations)


class OwnMatrixCell(_OwnEquations, ResidualArchitecture):  # type: ignore[override]
    equations: MatrixEquations | None = None

    @staticmethod
    def trace(cell: Any) -> MatrixEquations:
        return matrix_equations(cell)

    def cells(self) -> list[AnyCell]:
        assert self.equations
        return [self.equations]
