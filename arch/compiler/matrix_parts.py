"""A matrix cell's step in three parts, by how often each must be worked out. The compiled back ends run these.

    prepared   once a pass: what depends on the weights alone, such as Mamba's A = −exp(log A)
    shared     once a head and step: numbers and vectors along the keys, which all columns use
    column     once a column and step: the rest

A later part reads an earlier one's results as inputs, and its backward step gives their gradients.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from seqlab.arch.cells.matrix import KINDS
from seqlab.arch.compiler.derivative import differentiate
from seqlab.arch.compiler.matrix_equations import KEY_SIZE, MatrixEquations, has_keys, has_values
from seqlab.arch.compiler.terms import OPERATIONS, Program, Recorder
from seqlab.arch.functions import Number, spread


class Part(NamedTuple):
    """Inputs are gate.*, prepared.*, shared.* and before.*; the way back also reads now.* and d.*, of its results."""

    forward: Program
    again: Program  # the forward step as BPTT repeats it: it gives the states, and what `backward` reads
    backward: Program
    along: frozenset[str]  # the inputs that vary along the keys
    states: tuple[str, ...]
    handed_on: tuple[str, ...]  # its other results
    gates: tuple[str, ...]  # those whose gradients it gives

    def varies(self, name: str) -> bool:
        """Whether one of its results, gates or prepared weights varies along the keys."""
        return any(f"{group}.{name}" in self.along for group in ("now", "gate", "prepared"))


class Parts(NamedTuple):
    prepare: Mapping[str, Program]  # for each kind: weight.* → prepared values
    prepared: Mapping[str, str]  # their kinds
    shared: Part
    column: Part


@cache
def parts_of(equations: MatrixEquations, key_size: int) -> Parts:
    lines = equations.step.lines
    kinds = equations.line_kinds()
    part_of = _parts_of_lines(equations, kinds)
    recorders = {part: Recorder() for part in (*KINDS, "shared", "column")}  # weights are prepared kind by kind
    results: dict[str, dict[str, Number]] = {part: {} for part in recorders}
    along = {name for name, kind in equations.input_kinds().items() if has_keys(kind)}
    values: list[Number] = []

    def fetch(at: int, part: str) -> Number:
        """A line's value, as `part` sees it."""
        if part_of[at] in (part, "constant"):
            return values[at]
        if part == "column" and not has_values(kinds[at]):
            source = "shared"
            group = "shared"
            value = fetch(at, "shared")
        else:
            source = part_of[at]
            group = "prepared"
            value = values[at]
        name = f"_{group}{at}"
        results[source][name] = value
        if has_keys(kinds[at]):
            along.add(f"{group}.{name}")
        return recorders[part].input(f"{group}.{name}")

    for n, (operation, *operands) in enumerate(lines):
        if operation == "input":
            values.append(
                float(key_size) if part_of[n] == "constant" else recorders[part_of[n]].input(str(operands[0]))
            )
            continue
        given = []
        for at in operands:
            value = fetch(at, part_of[n]) if isinstance(at, int) else float(at)
            lacks_keys = isinstance(at, int) and part_of[at] != "constant" and not has_keys(kinds[at])
            given.append(spread(value) if has_keys(kinds[n]) and lacks_keys else value)
        values.append(OPERATIONS[str(operation)].apply(*given))

    for name, at in equations.step.results:
        assert isinstance(at, int)
        part = "column" if has_values(kinds[at]) else "shared"
        results[part][name] = fetch(at, part)
    shared, column = (_part(recorders[part].program(results[part]), along, equations) for part in ("shared", "column"))
    prepare = {kind: recorders[kind].program(results[kind]) for kind in KINDS if results[kind]}
    return Parts(prepare, {name: kind for kind in prepare for name in results[kind]}, shared, column)


def _parts_of_lines(equations: MatrixEquations, kinds: list[str]) -> list[str]:
    """Where each line is worked out: in "shared" or "column", with the weights of one kind, or as a "constant"."""
    part_of: list[str] = []
    for (operation, *operands), kind in zip(equations.step.lines, kinds):
        if operation == "input":
            sources = set() if operands[0] == KEY_SIZE else {kind if str(operands[0]).startswith("weight.") else "step"}
        else:
            sources = {part_of[at] for at in operands if isinstance(at, int)} - {"constant"}
        if not sources:
            part_of.append("constant")
        elif sources == {kind}:
            part_of.append(kind)
        else:
            part_of.append("column" if has_values(kind) else "shared")
    return part_of


def _part(forward: Program, inputs_along: set[str], equations: MatrixEquations) -> Part:
    keeping, backward = differentiate(forward)
    lines = lines_along(keeping, inputs_along.__contains__)
    along = inputs_along | {f"{group}{name}" for name, at in keeping.results if at in lines for group in ("now.", "d.")}
    results_of_step = dict(forward.results)
    states = tuple(name for name, _ in equations.states if name in results_of_step)
    read = [name.removeprefix("now.") for name in backward.inputs() if name.startswith("now.")]
    handed_on = tuple(name for name in results_of_step if name not in states)
    again = keeping.only([*states, *read, *(name for name in handed_on if name != "h")])
    gates = tuple(name for name, kind in equations.gates if has_values(kind) == ("h" in results_of_step))
    return Part(forward, again, backward, frozenset(along), states, handed_on, gates)


def lines_along(program: Program, is_along: Callable[[str], bool]) -> set[int]:
    """The lines that vary along the keys."""
    along: set[int] = set()
    for n, (operation, *operands) in enumerate(program.lines):
        if operation == "input":
            varies = is_along(str(operands[0]))
        else:
            varies = operation == "spread" or (operation != "sum_keys" and any(at in along for at in operands))
        if varies:
            along.add(n)
    return along


class Sizes(NamedTuple):
    heads: int
    keys: int  # of a head
    values: int

    def shape(self, kind: str) -> tuple[int, int, int]:
        return self.heads, self.keys if has_keys(kind) else 1, self.values if has_values(kind) else 1

    def of_head(self, kind: str) -> int:
        _, keys, values = self.shape(kind)
        return keys * values

    def columns(self, declared: Sequence[tuple[str, str]]) -> dict[str, slice]:
        """Where values of these kinds lie, side by side in a row."""
        places = {}
        at = 0
        for name, kind in declared:
            places[name] = slice(at, at + self.heads * self.of_head(kind))
            at = places[name].stop
        return places

    def total(self, declared: Sequence[tuple[str, str]]) -> int:
        return sum(self.heads * self.of_head(kind) for _, kind in declared)
