"""A user's recurrent cell."""

from typing import Self

from seqlab.arch import Cell
from seqlab.arch.cells.traced import Equations, TracedCell, equations_of
from seqlab.arch.checks import blame
from seqlab.architectures.own_name import NamedAfterClass
from seqlab.architectures.recurrent import RecurrentArchitecture
from seqlab.own.arguments import arguments_of
from seqlab.own.files import OWN_CODE, OwnClass, register
from seqlab.settings.options import Values


class OwnCell(NamedAfterClass, RecurrentArchitecture):  # type: ignore[override]
    """It is reduced to its equations, which is all that a worker or a saved model needs."""

    summary = "a cell of your own"

    class_name: str
    code: str | None = None
    equations: Equations | None = None  # once its arguments are known

    @classmethod
    def of(cls, found: OwnClass) -> Self:
        return cls(class_name=found.make.__name__, code=register(found), arguments=arguments_of(found.make))

    @classmethod
    def of_instance(cls, cell: Cell) -> Self:
        """Its arguments have been given already."""
        return cls(class_name=type(cell).__name__, equations=equations_of(cell))

    def with_arguments(self, values: Values) -> Self:
        cell = super().with_arguments(values)
        return cell.but(equations=equations_of(cell._instance())) if self.code else cell

    def _instance(self) -> Cell:
        try:
            return OWN_CODE[str(self.code)].make(**self.argument_values())
        except Exception as error:
            raise ValueError(f"{self.class_name} cannot be made: {blame(error)}") from None

    def cell(self) -> Cell:
        assert self.equations
        return TracedCell(self.equations)

    def identity(self) -> object:
        return repr(self.equations), self.vectors_checksum
