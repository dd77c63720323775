"""From a matrix cell to its checked equations."""

from functools import cache

import numpy as np

from seqlab.arch.cells.matrix import MatrixCell
from seqlab.arch.compiler.matrix_equations import MatrixEquations, trace_matrix_cell
from seqlab.arch.compiler.matrix_parts import Part, parts_of
from seqlab.arch.compiler.step_checks import POINTS, check_all_used, check_gradients, inputs_reaching_the_output
from seqlab.arch.compiler.terms import OPERATIONS, Program, operand_value
from seqlab.arch.functions import Number

KEY_SIZE = 3
SHAPE = POINTS, KEY_SIZE, 1  # every value is given for each key, whether it varies along them or not


def matrix_equations(cell: MatrixCell | MatrixEquations) -> MatrixEquations:
    return cell if isinstance(cell, MatrixEquations) else _checked(trace_matrix_cell(cell))


@cache
def _checked(equations: MatrixEquations) -> MatrixEquations:
    declared = [name for name in equations.input_kinds() if name.startswith(("gate.", "weight."))]
    sources = {f"before.{state}": state for state, _ in equations.states}
    check_all_used(equations.name, declared, inputs_reaching_the_output(equations.step, sources))
    parts = parts_of(equations, KEY_SIZE)
    with np.errstate(all="ignore"):
        _check_gradient(equations.name, parts.shared)
        _check_gradient(equations.name, parts.column)
    return equations


def _run(program: Program, inputs: dict[str, Number]) -> dict[str, Number]:
    values: list[Number] = []
    for operation, *operands in program.lines:
        if operation == "input":
            value = inputs[str(operands[0])]
        else:
            value = OPERATIONS[str(operation)].apply(*(operand_value(values, at) for at in operands))
        values.append(np.broadcast_to(value, SHAPE))
    return {name: np.broadcast_to(operand_value(values, at), SHAPE) for name, at in program.results}


def _check_gradient(cell_name: str, part: Part) -> None:
    """Check the backward step that the kernels run. Each input is moved along one random direction."""
    rng = np.random.default_rng(0)

    def draw(name: str) -> Number:
        return rng.standard_normal(SHAPE if name in part.along else (POINTS, 1, 1))

    def dot(name: str, a: Number, b: Number) -> Number:
        products = np.broadcast_to(a * b, SHAPE)[..., 0]
        return products.sum(axis=1) if name in part.along else products[:, 0]

    names = part.forward.inputs()
    starts = {name: abs(draw(name)) for name in names}  # positive, since one may be the argument of a root
    directions = {name: draw(name) for name in names}
    moves = {name: np.zeros(POINTS) for name in names}
    d = {f"d.{name}": draw(f"d.{name}") for name, _ in part.forward.results}

    def loss() -> Number:
        now = _run(part.forward, {name: starts[name] + moves[name][:, None, None] * directions[name] for name in names})
        return sum(dot(f"d.{name}", value, d[f"d.{name}"]) for name, value in now.items())

    kept = {f"now.{name}": value for name, value in _run(part.again, starts).items()}
    found = _run(part.backward, starts | kept | d)
    slopes = {name: dot(name, found.get(name, 0.0), directions[name]) for name in names}
    check_gradients(cell_name, loss, moves, slopes)
