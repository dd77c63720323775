"""A cell's traced step as a few named formulas, forwards and backwards, from which code and print are both made."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from seqlab.arch.cells import Cell, Named
from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER
from seqlab.arch.compiler.matrix_equations import MatrixEquations, has_keys, has_values, kind_of
from seqlab.arch.compiler.terms import MEAN, OPERATIONS, LearntMatrix, Recorder, Term
from seqlab.arch.compiler.traced import TracedCell
from seqlab.errors import InputError

RESERVED = {"z", "before", "key_size", "index", "lag", "uniform", "self", "torch", "F", "nn", "math", "float"}
SMALLEST_NAMED = 3  # symbols in a value that is used twice, from which it is clearer with a name
LARGEST_UNNAMED = 14


class Formula(NamedTuple):
    """An operation on other formulas; or a leaf, which is an "input", a "name" or a "number" with its `text`."""

    operation: str
    operands: tuple["Formula", ...] = ()
    text: str = ""
    kind: str = NUMBER

    @property
    def size(self) -> int:
        return 1 + sum(operand.size for operand in self.operands)


class Step(NamedTuple):
    """Each list has names with their formulas, in an order in which they can be worked out."""

    forward: list[tuple[str, Formula]]
    results: dict[str, Formula]  # the output and the new states
    backward: list[tuple[str, Formula]]  # the gradients of those values are the inputs d.NAME
    gradients: dict[str, Formula]  # by the input's name


class _Steps(Recorder):
    """It knows each value's kind, and records a product or a mean as a line like any other."""

    def __init__(self) -> None:
        super().__init__()
        self.kinds: dict[int, str] = {}

    def kind(self, value: Any) -> str:
        return self.kinds[value.line] if isinstance(value, Term) else NUMBER

    def declare(self, name: str, kind: str = NUMBER) -> Term:
        self.kinds[(term := self.input(name)).line] = kind
        return term

    def term(self, name: str, *operands: Any) -> Term:
        terms = [operand for operand in operands if isinstance(operand, Term)]
        if name == "mul" and any(not isinstance(operand, Term) and operand == 1 for operand in operands):
            return terms[0]
        if name == "add" and len(terms) == 2 and terms[0].line == terms[1].line:
            return 2 * terms[0]
        for place, operand in enumerate(operands if name == "mul" else ()):
            if isinstance(operand, Term) and list(self.numbers)[operand.line][0] == "neg":  # a minus goes in front
                return -self.term(name, *operands[:place], -operand, *operands[place + 1 :])
        if name == "neg" and (line := list(self.numbers)[operands[0].line])[0] == "neg":
            return Term(self, int(line[1]))
        term = super().term(name, *operands)
        kind = kind_of(name, [self.kind(operand) for operand in operands])
        if name == "sum_values":
            kind = KEYS if has_keys(kind) else NUMBER
        self.kinds[term.line] = (MATRIX if has_values(kind) else KEYS) if name == "spread" else kind
        return term

    def reduce(self, operand: Term, matrix: str) -> Term:
        return (
            self.term("mean", operand) if matrix == MEAN else self.term("times", operand, self.declare(f"z.{matrix}"))
        )


def _traced(cell: Cell | MatrixEquations, steps: _Steps) -> tuple[dict[str, Any], tuple[str, ...]]:
    """All that the step names, and which of those are its results."""
    if isinstance(cell, MatrixEquations):
        inputs = {
            name: steps.declare(re.sub("^(gate|weight)", "z", name), kind) for name, kind in cell.input_kinds().items()
        }
        return cell.step.run(inputs), ("h", *(name for name, _ in cell.states))
    z = {name: steps.declare(f"z.{name}") for name in cell.biased}
    before = Named(**{name: steps.declare(f"before.{name}") for name in cell.states})
    if not isinstance(cell, TracedCell):
        return vars(cell.step(Named(**z, **{name: LearntMatrix(name) for name in cell.matrices}), before)), cell.states
    inputs = {f"z.{name}": term for name, term in z.items()} | {f"before.{k}": v for k, v in vars(before).items()}
    for name, matrix in zip(cell.reduction_names, cell.reductions):
        inputs[f"z.{name}"] = steps.reduce(cell.equations.forward.only([name]).run(inputs)[name], matrix)
    return {k: v for k, v in cell.equations.forward.run(inputs).items() if not k.startswith("_")}, cell.states


def _pull_back(steps: _Steps, operation: str, d: Term, result: Term, operands: list[Any]) -> tuple[Any, ...]:
    if operation == "times":
        return steps.term("times_back", d, operands[1]), None
    if operation == "mean":
        return (steps.term("mean", d),)
    if operation == "sum_keys" and list(steps.numbers)[operands[0].line][0] == "mul":
        return (d,)  # a factor of that product lies along the keys, and spreads it
    return OPERATIONS[operation].pull_back(d, result, *operands)


def _gradients(steps: _Steps, results: Mapping[str, Any]) -> dict[int, Term]:
    """The gradient of each line, by the chain rule. It is summed along any axis that a value was repeated on."""
    lines = list(steps.numbers)
    d = dict[int, Term]()

    def add(value: Any, gradient: Term | None) -> None:
        if isinstance(value, Term) and gradient is not None:
            for has, total in ((has_keys, "sum_keys"), (has_values, "sum_values")):
                if has(steps.kind(gradient)) and not has(steps.kind(value)):
                    gradient = steps.term(total, gradient)
            d[value.line] = d[value.line] + gradient if value.line in d else gradient

    for name, value in results.items():
        add(value, steps.declare(f"d.{name}", steps.kind(value)))
    for n, (operation, *places) in reversed(list(enumerate(lines))):
        if n in d and operation != "input":
            operands = [Term(steps, at) if isinstance(at, int) else float(at) for at in places]
            pulled = _pull_back(steps, str(operation), d[n], Term(steps, n), operands)
            if operation == "mul" and places[0] == places[1]:
                pulled = (2 * pulled[0],)
            for operand, gradient in zip(operands, pulled):
                add(operand, gradient)
    return d


class _Naming:
    """Lines that are named stand alone; the others are written where they are used."""

    def __init__(self, steps: _Steps) -> None:
        self.lines = list(steps.numbers)
        self.kinds = steps.kinds
        self.names = dict[int, str]()
        self.uses = Counter[int | str]()

    def count_uses(self, ends: list[int | str]) -> list[int]:
        """The lines that these depend on, in order."""
        needed = set(ends)
        self.uses = Counter(ends)
        for n in reversed(range(len(self.lines))):
            if n in needed and self.lines[n][0] != "input":
                needed.update(self.lines[n][1:])
                self.uses.update(set(self.lines[n][1:]))
        return [n for n in range(len(self.lines)) if n in needed and self.lines[n][0] != "input"]

    def name(self, line: int, wanted: str) -> None:
        """A name from a model's file is data: unless it is a plain identifier, another is made up."""
        is_plain = re.fullmatch(r"[A-Za-z]\w{0,30}", wanted, re.ASCII) and not keyword.iskeyword(wanted)
        stem = wanted if is_plain else "u"
        taken = {*self.names.values(), *RESERVED}
        options = ([stem] if is_plain else []) + [f"{stem}{n}" for n in range(1, len(taken) + 2)]
        self.names[line] = next(name for name in options if name not in taken)

    def formula(self, at: int | str, whole: bool = False) -> Formula:
        if isinstance(at, str):
            if math.isnan(number := float(at)):
                raise InputError("an equation has a constant that is not a number")
            return Formula("number", text=repr(number))
        operation, *operands = self.lines[at]
        if operation == "input":
            return Formula("input", text=str(operands[0]), kind=self.kinds[at])
        if at in self.names and not whole:
            return Formula("name", text=self.names[at], kind=self.kinds[at])
        return Formula(str(operation), tuple(map(self.formula, operands)), kind=self.kinds[at])

    def gate_behind(self, at: int | str) -> set[str]:
        if isinstance(at, str):
            return set()
        operation, *operands = self.lines[at]
        if operation == "input" or at in self.names:
            return {self.names.get(at) or str(operands[0])} - {"key_size"}
        return set().union(*map(self.gate_behind, operands))


def step_of(cell: Cell | MatrixEquations) -> Step:
    steps = _Steps()
    named, wanted = _traced(cell, steps)
    results = {name: named[name] for name in wanted}
    last_forward = len(steps.numbers)
    d = _gradients(steps, results)
    naming = _Naming(steps)
    inputs = {
        str(line[1]): d[n].line for n, line in enumerate(naming.lines[:last_forward]) if line[0] == "input" and n in d
    }
    inputs.pop("key_size", None)
    for name, value in (results | named).items():
        if isinstance(value, Term) and naming.lines[value.line][0] != "input" and value.line not in naming.names:
            naming.name(value.line, name)

    ends = [steps.operand(value) for value in results.values()]
    for line in naming.count_uses(ends):
        formula = naming.formula(line, whole=True)
        sources = naming.gate_behind(line)
        is_gate = len(sources) == 1 and min(sources).startswith("z.")
        is_squashed = is_gate and formula.operation in ("sigmoid", "tanh", "softplus") and formula.size == 2
        is_shared = naming.uses[line] > 1 and formula.size >= SMALLEST_NAMED
        if line not in naming.names and (is_squashed or is_shared or formula.size > LARGEST_UNNAMED):
            naming.name(line, min(sources).removeprefix("z.") if is_gate else "")
    forward = [(naming.names[n], naming.formula(n, whole=True)) for n in sorted(naming.names)]
    found = {name: naming.formula(at) for name, at in zip(results, ends)}

    of_line = {gradient.line: n for n, gradient in sorted(d.items()) if n in naming.names}
    of_gates = {line: name.replace(".", "_") for name, line in inputs.items() if name.startswith("z.")}
    backward = []
    for line in naming.count_uses(list(inputs.values())):
        formula = naming.formula(line, whole=True)
        is_shared = naming.uses[line] > 1 and formula.size >= SMALLEST_NAMED + (line not in of_line)
        if line not in naming.names and (is_shared or formula.size > LARGEST_UNNAMED):
            of = naming.names[of_line[line]] if line in of_line else of_gates.get(line)
            naming.name(line, f"d_{of}" if of else "")
            backward.append((naming.names[line], formula))
    return Step(forward, found, backward, {name: naming.formula(at) for name, at in inputs.items()})


def formula_of(program: Any) -> Formula:
    """The formula of a program with one result, such as where a weight starts."""
    steps = _Steps()
    (value,) = program.run({name: steps.declare(name) for name in program.inputs()}).values()
    return _Naming(steps).formula(steps.operand(value))
