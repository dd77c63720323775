"""A cell reduced to its equations.

They are plain data, so they can be compared, stored and sent to another machine. Whatever helpers and constants the
cell used are in them, so an edit to any of those makes a different cell.
"""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.cells.derivative import differentiate
from seqlab.arch.cells.terms import FUNCTIONS, Program, Recorder

DECLARED = ("input_gates", "state_gates", "states", "unit_weights", "forget_gate", "write_gate")
ALLOWED = f"+ - * /, whole powers, abs, < and >, and {', '.join(FUNCTIONS)}, maximum and minimum from seqlab.arch"


@dataclass(frozen=True)
class Equations:
    name: str
    input_gates: tuple[str, ...]
    state_gates: tuple[str, ...]
    states: tuple[str, ...]
    unit_weights: tuple[str, ...]
    forget_gate: str | None
    write_gate: str | None
    initial: tuple[tuple[str, float, float], ...]
    forward: Program
    backward: Program
    limits: tuple[tuple[str, float, float], ...] = ()


def _flat(**groups: Named) -> dict[str, Any]:
    return {f"{group}.{name}": value for group, named in groups.items() for name, value in vars(named).items()}


class TracedCell(Cell):
    def __init__(self, equations: Equations) -> None:
        self.equations, self.initial = equations, {name: (low, high) for name, low, high in equations.initial}
        self.limits = {name: (low, high) for name, low, high in equations.limits}
        vars(self).update({name: getattr(equations, name) for name in DECLARED})

    @cached_property
    def kept(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.equations.forward.results)

    def step(self, z: Named, before: Named) -> Named:
        return Named(**self.equations.forward.run(_flat(z=z, before=before)))

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        found = self.equations.backward.run(_flat(now=now, before=before, d=d))
        dz = Named(**{gate: found.get(f"z.{gate}", 0.0) for gate in self.biased})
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

    now = _traced(name, cell.step, named("z", cell.biased), named("before", cell.states))
    if not isinstance(now, Named) or not set(cell.states) <= set(vars(now)):
        raise ValueError(f"{name}.step must return Named({', '.join(f'{state}=...' for state in cell.states)})")
    states = {state: getattr(now, state) for state in cell.states}
    if type(cell).step_back is Cell.step_back:
        forward, backward = differentiate(_traced(name, recorder.program, states), cell.states)
    else:
        forward = _traced(name, recorder.program, states | vars(now))
        dz, d_before = _traced(
            name, cell.step_back, named("now", vars(now)), named("before", cell.states), named("d", cell.states)
        )
        backward = _traced(name, recorder.program, _flat(z=dz, before=d_before))
    declared: Any = {
        key: value if isinstance(value := getattr(cell, key), str | None) else tuple(value) for key in DECLARED
    }
    initial, limits = (
        tuple((key, float(low), float(high)) for key, (low, high) in ranges.items())
        for ranges in (cell.initial, cell.limits)
    )
    equations = Equations(name, **declared, initial=initial, forward=forward, backward=backward, limits=limits)
    _check_gradient(TracedCell(equations))
    return equations


def _check_declarations(name: str, cell: Cell) -> None:
    for key in DECLARED[:4]:
        names = getattr(cell, key, None)
        if (
            not isinstance(names, tuple | list)
            or not all(isinstance(n, str) for n in names)
            or len(set(names)) < len(names)
        ):
            raise ValueError(f'{name}.{key} must be a tuple of different names, such as ("a",), not {names!r}')
    if not cell.input_gates or tuple(cell.states[:1]) != ("h",) or len(set(cell.biased)) < len(cell.biased):
        raise ValueError(f"{name} needs an input gate, h as its first state, and unit weights named unlike its gates")
    for gate in (cell.forget_gate, cell.write_gate, *cell.initial, *cell.limits):
        if gate is not None and gate not in cell.biased:
            raise ValueError(f"{name} refers to {gate!r}, which is not among its gates: {', '.join(cell.biased)}")


def _traced(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])]
        theirs = [frame for frame in theirs if "site-packages" not in frame.filename] or theirs
        where = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}: `{theirs[-1].line}`" if theirs else name
        if isinstance(error, AttributeError) and isinstance(error.obj, Named):
            cause = f"there is no {error.name!r}, only {', '.join(vars(error.obj))}"
        elif isinstance(error, TypeError | AttributeError):
            cause = f"{str(error).replace('Term', 'gate value')}; a step may use {ALLOWED}"
        else:
            cause = str(error)
        raise ValueError(f"{where} cannot be compiled: {cause}") from None


def _check_gradient(cell: TracedCell, step: float = 1e-6) -> None:
    """Against finite differences at random points, leaving out those where the equations are undefined or extreme."""
    rng = np.random.default_rng(0)
    z, before, d = (
        Named(**{key: rng.standard_normal(200) for key in keys}) for keys in (cell.biased, cell.states, cell.states)
    )

    def loss() -> Any:
        now = cell.step(z, before)
        return sum(getattr(now, state) * getattr(d, state) for state in cell.states)

    with np.errstate(all="ignore"):
        gradients = cell.step_back(cell.step(z, before), before, d)
        for group, values, gradient in zip(("z", "before"), (z, before), gradients):
            for key, value in vars(values).items():
                value += step
                above = loss()
                value -= 2 * step
                expected = (above - loss()) / (2 * step)
                value += step
                usable = np.abs(expected) < 100
                if not usable.any() or not np.isclose(getattr(gradient, key), expected, 1e-4, 1e-5)[usable].all():
                    name = cell.equations.name
                    raise ValueError(f"{name}'s gradient for {group}.{key} does not match finite differences")
