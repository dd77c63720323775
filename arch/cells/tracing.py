"""Run a user's code on terms, and say plainly where it cannot be compiled."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from seqlab.arch.cells.cell import Named, Start
from seqlab.arch.cells.terms import Program, Recorder

ALLOWED = (
    "+ - * /, whole powers, abs, < and >, and sigmoid, tanh, relu, silu, softplus, exp, log, sqrt, sin, cos, maximum "
    "and minimum from seqlab.arch"
)

Ranges: TypeAlias = tuple[tuple[str, float, float], ...]
Formulas: TypeAlias = tuple[tuple[str, Program], ...]


def traced(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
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


def ranges_in(starts: Mapping[str, Start]) -> Ranges:
    return tuple((key, float(start[0]), float(start[1])) for key, start in starts.items() if not callable(start))


def formulas_in(name: str, starts: Mapping[str, Start], draws: tuple[str, ...] = ("uniform", "index")) -> Formulas:
    formulas = []
    for key, start in starts.items():
        if callable(start):
            recorder = Recorder()
            value = traced(name, start, Named(**{name: recorder.input(name) for name in draws}))
            formulas.append((key, traced(name, recorder.program, {"value": value})))
    return tuple(formulas)


class Formula:
    """A recorded `Start`."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __call__(self, draw: Named) -> Any:
        return self.program.run(vars(draw))["value"]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.program == other.program


def starts_of(ranges: Ranges, formulas: Formulas) -> dict[str, Start]:
    starts: dict[str, Start] = {key: (low, high) for key, low, high in ranges}
    return starts | {key: Formula(program) for key, program in formulas}
