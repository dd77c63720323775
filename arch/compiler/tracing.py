"""Run a user's code on terms, and say plainly where it cannot be compiled."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from seqlab.arch.cells.cell import Named, Start
from seqlab.arch.compiler.terms import Program, Recorder
from seqlab.errors import InputError, users_frame

ALLOWED = (
    "+ - * /, whole powers, abs, < and >, and sigmoid, tanh, relu, silu, softplus, exp, log, sqrt, sin, cos, maximum "
    "and minimum from seqlab.arch"
)

type Ranges = tuple[tuple[str, float, float], ...]
type Formulas = tuple[tuple[str, Program], ...]


def traced(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        frame = users_frame(error)
        where = f"{Path(frame.filename).name}, line {frame.lineno}: `{frame.line}`" if frame else name
        if isinstance(error, AttributeError) and isinstance(error.obj, Named):
            cause = f"there is no {error.name!r}, only {', '.join(vars(error.obj))}"
        elif isinstance(error, TypeError | AttributeError):
            cause = f"{str(error).replace('Term', 'gate value')}; a step may use {ALLOWED}"
        else:
            cause = str(error)
        raise InputError(f"{where} cannot be compiled: {cause}") from None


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
