"""Which cell a network has. A user's is reduced to its equations, which is all that a worker or a saved model needs."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Self

from seqlab.arch.cells import CELLS, MATRIX_CELLS, Cell, MatrixCell
from seqlab.arch.compiler.matrix_checks import matrix_equations
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.traced import Equations, TracedCell, equations_of
from seqlab.errors import InputError, blame
from seqlab.options import Options, Values
from seqlab.own.arguments import arguments_of
from seqlab.own.files import OWN_CODE, OwnClass, register

type AnyCell = Cell | MatrixEquations

BUILT_IN: dict[str, Any] = CELLS | MATRIX_CELLS


@cache
def built_in_cell(name: str, **arguments: Any) -> Any:
    cell = BUILT_IN[name](**arguments)
    return cell if isinstance(cell, Cell) else matrix_equations(cell)


def _traced(cell: Cell | MatrixCell) -> Equations | MatrixEquations:
    return equations_of(cell) if isinstance(cell, Cell) else matrix_equations(cell)


class CellSpec(Options):
    """Its `arguments` are those of the cell's constructor."""

    kind: Literal["cell"] = "cell"
    name: str  # a built-in cell's, or that of a user's class
    code: str | None = None  # the fingerprint of a user's class
    equations: Equations | MatrixEquations | None = None  # of a user's cell, once its arguments are known

    @classmethod
    def built_in(cls, name: str) -> "CellSpec":
        return cls.model_construct(name=name, arguments=arguments_of(BUILT_IN[name]))

    @classmethod
    def of_class(cls, found: OwnClass) -> Self:
        return cls(name=found.make.__name__, code=register(found), arguments=arguments_of(found.make))

    @classmethod
    def of_instance(cls, cell: Cell | MatrixCell) -> Self:
        return cls(name=type(cell).__name__, equations=_traced(cell))

    @property
    def is_built_in(self) -> bool:
        return self.code is None and self.equations is None

    @property
    def label(self) -> str:
        return BUILT_IN[self.name].label if self.is_built_in else self.name

    @property
    def summary(self) -> str:
        return BUILT_IN[self.name].summary if self.is_built_in else "a cell of your own"

    def with_arguments(self, values: Values) -> Self:
        spec = super().with_arguments(values)
        if not self.code:
            return spec
        try:
            cell = OWN_CODE[self.code].make(**spec.argument_values())
        except Exception as error:
            raise InputError(f"{self.name} cannot be made: {blame(error)}") from None
        return spec.but(equations=_traced(cell))

    def cell(self) -> AnyCell:
        if self.equations is None:
            return built_in_cell(self.name, **self.argument_values())
        return TracedCell(self.equations) if isinstance(self.equations, Equations) else self.equations

    def init_arguments(self) -> Mapping[str, Values]:
        """For some initialisations, the arguments that suit them."""
        if self.is_built_in:
            return getattr(BUILT_IN[self.name], "init_arguments", {})
        return getattr(OWN_CODE[self.code].make, "init_arguments", {}) if self.code in OWN_CODE else {}

    def identity(self) -> object:
        return self.name, repr(self.equations)
