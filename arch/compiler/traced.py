"""A cell reduced to its equations.

They are plain data, so they can be compared, stored and sent to another machine. Whatever helpers and constants the
cell used are in them, so an edit to any of those makes a different cell.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.compiler.derivative import differentiate
from seqlab.arch.compiler.step_checks import POINTS, check_all_used, check_gradients, inputs_reaching_the_output
from seqlab.arch.compiler.terms import LearntMatrix, Program, Recorder, reduction_name
from seqlab.arch.compiler.tracing import Formulas, Ranges, formulas_in, ranges_in, starts_of, traced
from seqlab.errors import InputError

DECLARED = ("input_gates", "state_gates", "states", "unit_weights", "matrices", "forget_gate", "write_gate")


@dataclass(frozen=True)
class Equations:
    name: str
    input_gates: tuple[str, ...]
    state_gates: tuple[str, ...]
    states: tuple[str, ...]
    unit_weights: tuple[str, ...]
    forget_gate: str | None
    write_gate: str | None
    initial: Ranges
    forward: Program
    backward: Program
    limits: Ranges = ()
    formulas: Formulas = ()  # the other initial values
    matrices: tuple[str, ...] = ()
    meanings: tuple[tuple[str, str], ...] = ()
    joins: tuple[str, ...] = ()  # the reductions, as saved models name them: a product's matrix, or MEAN


def _flat(**groups: Named) -> dict[str, Any]:
    return {f"{group}.{name}": value for group, named in groups.items() for name, value in vars(named).items()}


class TracedCell(Cell):
    def __init__(self, equations: Equations) -> None:
        self.equations = equations
        self.initial = starts_of(equations.initial, equations.formulas)
        self.meanings = dict(equations.meanings)
        self.limits = {name: (low, high) for name, low, high in equations.limits}
        vars(self).update({name: getattr(equations, name) for name in DECLARED})
        self.reductions = equations.joins

    @property
    def reduction_names(self) -> tuple[str, ...]:
        return tuple(map(reduction_name, range(len(self.reductions))))

    @cached_property
    def kept(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.equations.forward.results)

    def step(self, z: Named, before: Named) -> Named:
        return Named(**self.equations.forward.run(_flat(z=z, before=before)))

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        found = self.equations.backward.run(_flat(now=now, before=before, d=d))
        dz = Named(**{gate: found.get(f"z.{gate}", 0.0) for gate in self.biased + self.reduction_names})
        return dz, Named(**{state: found.get(f"before.{state}", 0.0) for state in self.states})


def runnable(cell: Cell) -> Cell:
    """The cell itself if it is one of ours with a backward step, and otherwise its checked equations."""
    if not type(cell).__module__.startswith("seqlab."):
        return TracedCell(equations_of(cell))
    return _derived(cell) if type(cell).step_back is Cell.step_back else cell


@cache
def _derived(cell: Cell) -> Cell:
    return TracedCell(equations_of(cell))


def equations_of(cell: Cell) -> Equations:
    name = type(cell).__name__
    _check_declarations(name, cell)
    recorder = Recorder()

    def named(group: str, names: Any) -> Named:
        return Named(**{key: recorder.input(f"{group}.{key}") for key in names})

    z = Named(**vars(named("z", cell.biased)), **{key: LearntMatrix(key) for key in cell.matrices})
    now = traced(name, cell.step, z, named("before", cell.states))
    if not isinstance(now, Named) or not set(cell.states) <= set(vars(now)):
        raise InputError(f"{name}.step must return Named({', '.join(f'{state}=...' for state in cell.states)})")
    states = {state: getattr(now, state) for state in cell.states}
    reductions = tuple(matrix for _, matrix in recorder.reductions)
    if unused := [matrix for matrix in cell.matrices if matrix not in reductions]:
        raise InputError(f"{name}.step never multiplies by z.{unused[0]}")
    if type(cell).step_back is Cell.step_back:
        operands = {reduction_name(n): operand for n, (operand, _) in enumerate(recorder.reductions)}
        forward, backward = differentiate(traced(name, recorder.program, states | operands))
    elif reductions:
        raise InputError(f"{name}.step has a product or a mean, so leave out step_back; it will be derived")
    else:
        forward = traced(name, recorder.program, states | vars(now))
        dz, d_before = traced(
            name, cell.step_back, named("now", vars(now)), named("before", cell.states), named("d", cell.states)
        )
        backward = traced(name, recorder.program, _flat(z=dz, before=d_before))
    sources = {f"before.{state}": state for state in cell.states}
    sources |= {f"z.{reduction_name(n)}": reduction_name(n) for n in range(len(reductions))}
    check_all_used(name, [f"z.{gate}" for gate in cell.biased], inputs_reaching_the_output(forward, sources))
    declared: Any = {
        key: value if isinstance(value := getattr(cell, key), str | None) else tuple(value) for key in DECLARED
    }
    equations = Equations(
        name,
        **declared,
        initial=ranges_in(cell.initial),
        forward=forward,
        backward=backward,
        limits=ranges_in(cell.limits),
        formulas=formulas_in(name, cell.initial),
        joins=reductions,
        meanings=tuple(cell.meanings.items()),
    )
    _check_gradient(TracedCell(equations))
    return equations


def _check_declarations(name: str, cell: Cell) -> None:
    for key in DECLARED[:5]:
        names = getattr(cell, key, None)
        if (
            not isinstance(names, tuple | list)
            or not all(isinstance(n, str) for n in names)
            or len(set(names)) < len(names)
        ):
            raise InputError(f'{name}.{key} must be a tuple of different names, such as ("a",), not {names!r}')
    in_z = [*cell.biased, *cell.matrices]
    if not cell.input_gates or tuple(cell.states[:1]) != ("h",) or len(set(in_z)) < len(in_z):
        raise InputError(f"{name} needs an input gate, h as its first state, and weights named unlike its gates")
    for gate in (cell.forget_gate, cell.write_gate, *cell.initial, *cell.limits):
        if gate is not None and gate not in cell.biased:
            raise InputError(f"{name} refers to {gate!r}, which is not among its gates: {', '.join(cell.biased)}")


def _check_gradient(cell: TracedCell) -> None:
    rng = np.random.default_rng(0)
    results = cell.states + cell.reduction_names
    z, before, d = (
        Named(**{key: rng.standard_normal(POINTS) for key in keys})
        for keys in (cell.biased + cell.reduction_names, cell.states, results)
    )
    for name in cell.reduction_names:  # a mean may be a variance
        setattr(z, name, abs(getattr(z, name)))

    def loss() -> Any:
        now = cell.step(z, before)
        return sum(getattr(now, state) * getattr(d, state) for state in results)

    with np.errstate(all="ignore"):
        dz, d_before = cell.step_back(cell.step(z, before), before, d)
        check_gradients(cell.equations.name, loss, _flat(z=z, before=before), _flat(z=dz, before=d_before))
