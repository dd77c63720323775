"""Turn equations into a device function, by running them on values that write down what is done to them.

The result is straight-line code with every constant a float32, where a Python literal would bring in float64.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from seqlab.arch import functions
from seqlab.arch.backends.cuda.kernel import SIMULATED, device_function
from seqlab.errors import InputError

FUNCTIONS = ("exp", "log", "sqrt", "tanh", "sin", "cos")
# On a GPU, math's functions keep float32. In the simulator they would widen it, and raise on overflow.
NAMES = {name: getattr(np if SIMULATED else math, name) for name in (*FUNCTIONS, "log1p")}
NAMES |= {"float32": np.float32, "inf": math.inf}
LONGEST_TRACE = 8  # parts of an operand, in code that repeats itself
ZERO, ONE = "float32(0.0)", "float32(1.0)"


def _text(value: "Scalar | float") -> str:
    return value.name if isinstance(value, Scalar) else f"float32({float(value)!r})"


def _operation(template: str) -> Callable[..., "Scalar"]:
    return lambda self, *others: Scalar(self.lines, template.format(*map(_text, (self, *others))))


class Scalar:
    def __init__(self, lines: list[str], expression: str) -> None:
        self.lines, self.expression = lines, expression

    @cached_property
    def name(self) -> str:
        """A value is written down when it is first used, so that an input does not hold a register before then."""
        self.lines.append(f"t{len(self.lines)} = {self.expression}")
        return f"t{len(self.lines) - 1}"

    __add__, __sub__, __mul__, __truediv__ = (_operation(f"{{0}} {sign} {{1}}") for sign in "+-*/")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operation(f"{{1}} {sign} {{0}}") for sign in "+-*/")
    __gt__, __ge__, __lt__, __le__ = (
        _operation(f"{ONE} if {{0}} {s} {{1}} else {ZERO}") for s in (">", ">=", "<", "<=")
    )
    __neg__, __abs__ = _operation("-{0}"), _operation("abs({0})")

    def __bool__(self) -> bool:
        raise InputError(functions.NO_BRANCHES)


for _name in FUNCTIONS:
    getattr(functions, _name).register(Scalar, _operation(f"{_name}({{0}})"))
functions.relu.register(Scalar, _operation(f"{ZERO} if {{0}} < {ZERO} else {{0}}"))
functions.maximum.register(Scalar, _operation("{1} if {0} < {1} or {1} != {1} else {0}"))  # NaN wins
functions.softplus.register(Scalar, lambda x: functions.relu(x) + _operation("log1p(exp(-abs({0})))")(x))
functions.sigmoid.register(Scalar, lambda x: 1 / (1 + functions.exp(-x)))


class Traced(NamedTuple):
    function: Any
    source: str


def trace(equations: Callable[..., Sequence[Sequence[Any]]], parts: Sequence[int]) -> Traced:
    """`equations` gets a list of values for each input, `parts` long, and returns a list for each output.

    The device function takes each input and then each output as (array, start, stride): part n is at start + n ×
    stride. It reads everything before it writes anything.
    """
    lines: list[str] = []
    inputs = [[Scalar(lines, _place(operand, n)) for n in range(count)] for operand, count in enumerate(parts)]
    outputs = equations(*inputs)
    writes = [
        f"{_place(operand, n)} = {_text(value)}"
        for operand, values in enumerate(outputs, len(parts))
        for n, value in enumerate(values)
    ]
    header = f"def traced({', '.join(f'p{n}' for n in range(len(parts) + len(outputs)))}):"
    source = "\n    ".join([header, *lines, *writes, "return"])
    namespace = dict(NAMES)
    exec(source, namespace)
    return Traced(device_function(namespace["traced"]), source)


def _place(operand: int, part: int) -> str:
    return f"p{operand}[0][p{operand}[1] + {part} * p{operand}[2]]"


@device_function
def further(operand: Any, parts: int) -> Any:
    """The operand without its first parts."""
    return operand[0], operand[1] + parts * operand[2], operand[2]


def halves(count: int) -> tuple[int, int]:
    """Numba's time grows with the lines that it reads, so long unrolled code is made of two halves, compiled once."""
    first = 2 ** ((count - 1).bit_length() - 1)
    return first, count - first


@cache
def copier(count: int) -> Any:
    """copy(source, target). Being unrolled, it lets a local array stay in registers."""
    if count <= LONGEST_TRACE:
        return trace(lambda values: [values], [count]).function
    half, rest = halves(count)
    copy_half, copy_rest = copier(half), copier(rest)

    @device_function
    def copy(source: Any, target: Any) -> None:
        copy_half(source, target)
        copy_rest(further(source, half), further(target, half))

    return copy
