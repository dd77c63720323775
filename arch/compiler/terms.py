"""Equations as data. Running one on `Term`s records it as a program, which can then run on any kind of number."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from seqlab.arch import functions
from seqlab.arch.functions import Number, sign
from seqlab.errors import InputError


class Operation(NamedTuple):
    apply: Callable[..., Number]
    pull_back: Callable[..., tuple[Number | None, ...]]  # (d result, result, operands...) → d of each operand
    expensive: bool = False  # cheaper to keep for the way back than to compute again


def _comparison(compare: Callable[[Any, Any], Any]) -> Operation:
    return Operation(lambda a, b: 1.0 * compare(a, b), lambda *_: (None, None))


def _function(name: str, slope: Callable[[Number, Number], Number], expensive: bool = True) -> Operation:
    return Operation(getattr(functions, name), lambda d, y, x: (d * slope(x, y),), expensive)


OPERATIONS = {
    "add": Operation(operator.add, lambda d, y, a, b: (d, d)),
    "sub": Operation(operator.sub, lambda d, y, a, b: (d, -d)),
    "mul": Operation(operator.mul, lambda d, y, a, b: (d * b, d * a)),
    "div": Operation(operator.truediv, lambda d, y, a, b: (d / b, -(d / b) * y)),
    "neg": Operation(operator.neg, lambda d, y, x: (-d,)),
    "abs": Operation(abs, lambda d, y, x: (d * sign(x),)),
    "gt": _comparison(operator.gt),
    "ge": _comparison(operator.ge),
    "sigmoid": _function("sigmoid", lambda x, y: y * (1 - y)),
    "tanh": _function("tanh", lambda x, y: 1 - y * y),
    "relu": _function("relu", lambda x, y: y > 0, expensive=False),
    "softplus": _function("softplus", lambda x, y: functions.sigmoid(x)),
    "exp": _function("exp", lambda x, y: y),
    "log": _function("log", lambda x, y: 1 / x),
    "sqrt": _function("sqrt", lambda x, y: 0.5 / y),
    "sin": _function("sin", lambda x, y: functions.cos(x)),
    "cos": _function("cos", lambda x, y: -functions.sin(x)),
    "maximum": Operation(functions.maximum, lambda d, y, a, b: (d * (a > b), d * (b >= a))),
    "sum_keys": Operation(functions.sum_keys, lambda d, y, x: (functions.spread(d),), expensive=True),
    "spread": Operation(functions.spread, lambda d, y, x: (functions.sum_keys(d),)),
}
FUNCTIONS = [name for name, operation in OPERATIONS.items() if operation.apply is getattr(functions, name, None)]

# An operation and its operands: an int is an earlier line, and a string is a constant or, after "input", a name.
type Line = tuple[str | int, ...]

MEAN = ""  # in place of a matrix's name


def _recorded(name: str, swapped: bool = False) -> Callable[..., "Term"]:
    def method(self: "Term", *others: Any) -> "Term":
        operands = (self, *others)
        return self.recorder.term(name, *(operands[::-1] if swapped else operands))

    return method


@dataclass(frozen=True)
class LearntMatrix:
    """What a step finds in z for each of a cell's `matrices`."""

    name: str


class Term:
    __array_ufunc__ = None  # so that NumPy refuses it rather than wrapping it

    def __init__(self, recorder: "Recorder", line: int) -> None:
        self.recorder, self.line = recorder, line

    __add__, __sub__, __mul__, __truediv__ = (_recorded(name) for name in ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_recorded(name, True) for name in ("add", "sub", "mul", "div"))
    __gt__, __ge__, __lt__, __le__ = (_recorded(name, swapped) for swapped in (False, True) for name in ("gt", "ge"))
    __neg__, __abs__ = _recorded("neg"), _recorded("abs")

    def __matmul__(self, matrix: Any) -> "Term":
        if not isinstance(matrix, LearntMatrix):
            raise InputError("the right side of @ must be one of the cell's `matrices`, as in m @ z.V")
        return self.recorder.reduce(self, matrix.name)

    def __pow__(self, exponent: Any) -> Number:
        if not isinstance(exponent, int | float) or exponent % 1 or not 1 <= abs(exponent) <= 16:
            return functions.sqrt(self) if exponent is not None and str(exponent) == "0.5" else NotImplemented
        power = self if abs(exponent) == 1 else self * self ** (abs(exponent) - 1)
        return power if exponent > 0 else 1 / power

    def __bool__(self) -> bool:
        raise InputError(functions.NO_BRANCHES)

    def __eq__(self, other: object) -> bool:
        raise InputError("an equation cannot test values for equality; use < or >")


for _name in FUNCTIONS:
    getattr(functions, _name).register(Term, _recorded(_name))
functions.mean.register(Term, lambda x: x.recorder.reduce(x, MEAN))


class Program(NamedTuple):
    lines: tuple[Line, ...]
    results: tuple[tuple[str, int | str], ...]  # name, and its line or constant

    def run(self, inputs: Mapping[str, Number]) -> dict[str, Number]:
        values = self.values(inputs)
        return {name: operand_value(values, at) for name, at in self.results}

    def values(self, inputs: Mapping[str, Number]) -> list[Number]:
        """The value of every line."""
        values: list[Number] = []
        for name, *operands in self.lines:
            if name == "input":
                values.append(inputs[str(operands[0])])
            else:
                values.append(OPERATIONS[str(name)].apply(*(operand_value(values, at) for at in operands)))
        return values

    def inputs(self) -> list[str]:
        return [str(line[1]) for line in self.lines if line[0] == "input"]

    def only(self, names: Collection[str]) -> "Program":
        """With just these results, and the lines that they depend on."""
        results = [(name, at) for name, at in self.results if name in names]
        needed = {at for _, at in results}
        for n in reversed(range(len(self.lines))):
            if n in needed:
                needed.update(self.lines[n][1:])
        kept = [n for n in range(len(self.lines)) if n in needed]
        renumbered: dict[Any, Any] = {old: new for new, old in enumerate(kept)}
        return Program(
            tuple(tuple(renumbered.get(part, part) for part in self.lines[n]) for n in kept),
            tuple((name, renumbered.get(at, at)) for name, at in results),
        )


def operand_value(values: Sequence[Number], operand: int | str) -> Number:
    return values[operand] if isinstance(operand, int) else float(operand)


def reduction_name(number: int) -> str:
    """The name of a reduction's result in z, and of its operand among the step's results."""
    return f"_join{number}"


class Recorder:
    def __init__(self) -> None:
        self.numbers: dict[Line, int] = {}  # a line that repeats is recorded once
        self.reductions: list[tuple[Term, str]] = []

    def input(self, name: str) -> Term:
        return Term(self, self.numbers.setdefault(("input", name), len(self.numbers)))

    def term(self, name: str, *operands: Any) -> Term:
        return Term(self, self.numbers.setdefault((name, *map(self.operand, operands)), len(self.numbers)))

    def reduce(self, operand: Term, matrix: str) -> Term:
        """A product or a mean mixes the units, so the back end does it. To the equations its result is an input."""
        if matrix != MEAN and any(name == matrix for _, name in self.reductions):
            raise InputError(f"a step can multiply by {matrix} only once")
        self.reductions.append((operand, matrix))
        return self.input(f"z.{reduction_name(len(self.reductions) - 1)}")

    def operand(self, value: Any) -> int | str:
        if isinstance(value, Term):
            return value.line
        if not isinstance(value, Real):
            raise TypeError(f"a {type(value).__name__} is not a single number")
        return repr(float(value))

    def program(self, results: Mapping[str, Any]) -> Program:
        """With only the lines that the results depend on."""
        ends = tuple((name, self.operand(value)) for name, value in results.items())
        return Program(tuple(self.numbers), ends).only(results)
