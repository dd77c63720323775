"""A cell's equations and their derivatives, for the terminal, for a paper and for a notebook."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.architectures import find_architecture
from seqlab.architectures.cell_spec import CellSpec
from seqlab.errors import InputError
from seqlab.export.diagram import diagram
from seqlab.export.formulas import Step, step_of
from seqlab.export.notation import Notation, Writer
from seqlab.options import Values
from seqlab.reports.text import printable

Equation = tuple[str, str]
HEADINGS = ("Forward", "Backward")
LEGEND = (
    "δv is the loss's gradient at v. δh⁺ and the like come from the output and from the next step. "
    "⊙ multiplies element by element, and [a > b] is 1 or 0."
)


@dataclass(frozen=True)
class Description:
    label: str
    cell: Cell | MatrixEquations

    @cached_property
    def step(self) -> Step:
        return step_of(self.cell)

    @property
    def gates(self) -> dict[str, tuple[bool, bool]]:
        """Whether each reads the input, and the state."""
        if isinstance(cell := self.cell, MatrixEquations):
            return {gate: (True, False) for gate, _ in cell.gates}
        return {gate: (gate in cell.input_gates, gate in cell.state_gates) for gate in cell.gates}

    def _writer(self, latex: bool) -> Writer:
        if isinstance(cell := self.cell, MatrixEquations):
            return Writer(Notation(latex, has_kinds=True), tuple(name for name, _ in cell.weights))
        return Writer(Notation(latex, has_kinds=False), (*cell.unit_weights, *cell.matrices))

    def _forward(self, write: Writer) -> Iterator[Equation]:
        notation = write.notation
        space = notation.pick(" ", r"\,")
        h = notation.symbol("before.h")
        for gate, (reads_input, reads_state) in self.gates.items():
            W, U, b = (notation.indexed(letter, notation.letter(gate)) for letter in "WUb")
            terms = [f"{W}{space}x"] * reads_input + [f"{U}{space}{h}"] * reads_state + [b]
            yield notation.symbol(f"z.{gate}"), " + ".join(terms)
        yield from ((notation.symbol(name), write(formula)) for name, formula in self.step.forward)
        for name, formula in self.step.results.items():
            if formula.text != name:
                yield notation.letter(name), write(formula)

    def _backward(self, write: Writer) -> Iterator[Equation]:
        notation = write.notation
        gradients = dict(self.step.gradients)
        yield from ((notation.symbol(name, write.weights), write(formula)) for name, formula in self.step.backward)
        directly = gradients.pop("before.h", None)
        for name, formula in gradients.items():
            if formula.text != f"d_{name.replace('.', '_')}":
                yield notation.gradient(notation.symbol(name, write.weights)), write(formula)
        through_gates = [
            notation.indexed("U", notation.letter(gate))
            + notation.pick("ᵀ ", r"^{\top}")
            + notation.gradient(notation.symbol(f"z.{gate}"))
            for gate, (_, reads_state) in self.gates.items()
            if reads_state
        ]
        if terms := ([write(directly)] if directly else []) + through_gates:
            yield notation.gradient(notation.symbol("before.h")), " + ".join(terms)

    def equations(self, latex: bool = False) -> list[list[Equation]]:
        """The equations of the step, and those of the way back."""
        return [list(way(self._writer(latex))) for way in (self._forward, self._backward)]

    def __str__(self) -> str:
        parts = [printable(self.label)]
        for heading, equations in zip(HEADINGS, self.equations()):
            width = max(len(left) for left, _ in equations)
            parts.append("\n".join([heading, *(f"  {left:>{width}} = {right}" for left, right in equations)]))
        return "\n\n".join([*parts, LEGEND])

    __repr__ = __str__

    def _aligned(self, environment: str) -> list[str]:
        lines = [" \\\\\n".join(f"  {left} &= {right}" for left, right in way) for way in self.equations(latex=True)]
        return [f"\\begin{{{environment}}}\n{body}\n\\end{{{environment}}}" for body in lines]

    @property
    def latex(self) -> str:
        """It needs amsmath."""
        return "".join(f"% {heading}\n{block}\n" for heading, block in zip(HEADINGS, self._aligned("align*")))

    @property
    def svg(self) -> str:
        reading = {gate: ["x(t)"] * x + ["h(t−1)"] * h for gate, (x, h) in self.gates.items()}
        return diagram(printable(self.label), self.step, self._writer(latex=False), reading)

    def _repr_html_(self) -> str:
        formulas = (
            f'<h4>{heading}</h4><div class="math">$${block}$$</div>'
            for heading, block in zip(HEADINGS, self._aligned("aligned"))
        )
        return "".join([self.svg, *(formula.replace("&", "&amp;").replace(" > ", " &gt; ") for formula in formulas)])


def describe(arch: Any, given: Values) -> Description:
    architecture = find_architecture(arch).with_arguments(given)
    specs = getattr(architecture, "specs", None) or [getattr(architecture, "spec", None)]
    if len(specs) > 1 or not isinstance(spec := specs[0], CellSpec):
        raise InputError(f"{architecture.name} is not one cell, so it has no step to describe; try lstm or deltanet")
    for key in given.keys() - {argument.name for argument in spec.arguments}:
        raise InputError(f"{key} would do nothing: it is no argument of the cell {spec.name}")
    return Description(spec.label, spec.cell())
