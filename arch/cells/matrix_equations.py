"""A matrix cell reduced to its equations, with the kind of every value checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from seqlab.arch.cells.cell import Named, Start
from seqlab.arch.cells.matrix import GATES, KEYS, KINDS, MATRIX, NORMS, NUMBER, VALUES, MatrixCell, MixerDesign
from seqlab.arch.cells.terms import Program, Recorder, Term
from seqlab.arch.cells.tracing import Formulas, Ranges, formulas_in, ranges_in, starts_of, traced
from seqlab.arch.checks import known

Declared: TypeAlias = tuple[tuple[str, str], ...]  # names and their kinds

KEY_SIZE = "key_size"
WORDS = {NUMBER: "a number", KEYS: "a vector along the keys", VALUES: "a vector along the values", MATRIX: "a matrix"}


def has_keys(kind: str) -> bool:
    return kind in (KEYS, MATRIX)


def has_values(kind: str) -> bool:
    return kind in (VALUES, MATRIX)


def kind_of(operation: str, operands: Sequence[str]) -> str:
    """Of an operation's result."""
    along_keys = operation != "sum_keys" and any(map(has_keys, operands))
    if any(map(has_values, operands)):
        return MATRIX if along_keys else VALUES
    return KEYS if along_keys else NUMBER


@dataclass(frozen=True)
class MatrixEquations:
    name: str
    gates: Declared
    states: Declared
    weights: Declared
    ranges: Ranges
    formulas: Formulas
    chrono_ranges: Ranges
    chrono_formulas: Formulas
    design: MixerDesign
    step: Program  # gate.*, weight.*, before.* and key_size → h and the new states

    @property
    def initial(self) -> dict[str, Start]:
        return starts_of(self.ranges, self.formulas)

    @property
    def chrono(self) -> dict[str, Start]:
        return starts_of(self.chrono_ranges, self.chrono_formulas)

    def input_kinds(self) -> dict[str, str]:
        groups = {"gate": self.gates, "weight": self.weights, "before": self.states}
        kinds = {f"{group}.{name}": kind for group, declared in groups.items() for name, kind in declared}
        return kinds | {KEY_SIZE: NUMBER}

    def line_kinds(self) -> list[str]:
        inputs, kinds = self.input_kinds(), list[str]()
        for operation, *operands in self.step.lines:
            if operation == "input":
                kinds.append(inputs[str(operands[0])])
            else:
                kinds.append(kind_of(str(operation), [kinds[at] for at in operands if isinstance(at, int)]))
        return kinds


class _KindChecker(Recorder):
    def __init__(self) -> None:
        super().__init__()
        self.kinds: dict[int, str] = {}

    def kind(self, value: Any) -> str:
        return self.kinds[value.line] if isinstance(value, Term) else NUMBER

    def declare(self, name: str, kind: str) -> Term:
        term = self.input(name)
        self.kinds[term.line] = kind
        return term

    def term(self, name: str, *operands: Any) -> Term:
        kinds = [self.kind(operand) for operand in operands]
        given = " and ".join(WORDS[kind] for kind in kinds)
        if name == "outer" and kinds != [KEYS, VALUES]:
            raise ValueError(f"outer takes {WORDS[KEYS]} and {WORDS[VALUES]}, not {given}")
        if name != "outer" and set(kinds) == {KEYS, VALUES}:
            raise ValueError(f"{given} can be joined only by outer(keys, values)")
        if name == "sum_keys" and not has_keys(kinds[0]):
            raise ValueError(f"{given} has no keys to sum or read along")
        term = super().term("mul" if name == "outer" else name, *operands)
        self.kinds[term.line] = kind_of(name, kinds)
        return term

    def join(self, operand: Term, matrix: str) -> Term:
        raise ValueError('each column of a state evolves alone, so sum with sum_keys, or use MixerDesign(norm="head")')


def matrix_equations(cell: MatrixCell | MatrixEquations) -> MatrixEquations:
    if isinstance(cell, MatrixEquations):
        return cell
    name, recorder = type(cell).__name__, _KindChecker()
    _check_declarations(name, cell)

    def declared(group: str, kinds: Mapping[str, str]) -> dict[str, Term]:
        return {key: recorder.declare(f"{group}.{key}", kind) for key, kind in kinds.items()}

    z = Named(**declared("gate", cell.gates), **declared("weight", cell.weights))
    z.key_size = recorder.declare(KEY_SIZE, NUMBER)
    now, wanted = traced(name, cell.step, z, Named(**declared("before", cell.states))), {"h": VALUES, **cell.states}
    if not isinstance(now, Named) or not set(wanted) <= set(vars(now)):
        raise ValueError(f"{name}.step must return Named({', '.join(f'{key}=...' for key in wanted)})")
    for key, kind in wanted.items():
        if not isinstance(value := getattr(now, key), Term) or recorder.kind(value) != kind:
            found = WORDS[recorder.kind(value)] if isinstance(value, Term) else repr(value)
            raise ValueError(f"{name}.step must give {WORDS[kind]} for {key}, not {found}")
    return MatrixEquations(
        name,
        gates=tuple(cell.gates.items()),
        states=tuple(cell.states.items()),
        weights=tuple(cell.weights.items()),
        ranges=ranges_in(cell.initial),
        formulas=formulas_in(name, cell.initial),
        chrono_ranges=ranges_in(cell.chrono),
        chrono_formulas=formulas_in(name, cell.chrono, ("uniform", "index", "lag")),
        design=cell.design,
        step=recorder.program({key: getattr(now, key) for key in wanted}),
    )


def _check_declarations(name: str, cell: MatrixCell) -> None:
    for key, allowed in (("gates", KINDS[:3]), ("states", KINDS), ("weights", KINDS)):
        declared = getattr(cell, key, None)
        if not isinstance(declared, Mapping) or not all(kind in allowed for kind in declared.values()):
            kinds = ", ".join(kind.upper() for kind in allowed)
            raise ValueError(f"{name}.{key} must be a dictionary from names to kinds ({kinds}), not {declared!r}")
    in_z = [*cell.gates, *cell.weights, KEY_SIZE]
    if not cell.gates or not cell.states or "h" in cell.states or len(set(in_z)) < len(in_z):
        raise ValueError(f"{name} needs a gate, a state other than the output h, and weights named unlike its gates")
    if not isinstance(design := cell.design, MixerDesign):
        raise ValueError(f"{name}.design must be a MixerDesign, not {design!r}")
    known(design.gate, GATES, "output gate")
    known(design.norm, NORMS, "output norm")
    for key in (*design.not_convolved, *design.from_values):
        known(key, cell.gates, f"gate of {name}")
    for key in (*cell.initial, *cell.chrono):
        known(key, in_z[:-1], f"gate or weight of {name}")
