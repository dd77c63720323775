"""A matrix cell reduced to its equations, with the kind of every value checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seqlab.arch.cells.cell import Named, Start
from seqlab.arch.cells.design import OUTPUT_GATE, MixerDesign
from seqlab.arch.cells.matrix import KEYS, KINDS, MATRIX, NUMBER, VALUES, MatrixCell
from seqlab.arch.checks import known
from seqlab.arch.compiler.terms import Program, Recorder, Term
from seqlab.arch.compiler.tracing import Formulas, Ranges, formulas_in, ranges_in, starts_of, traced
from seqlab.errors import InputError

type Declared = tuple[tuple[str, str], ...]  # names and their kinds

KEY_SIZE = "key_size"
WORDS = {NUMBER: "a number", KEYS: "a vector along the keys", VALUES: "a vector along the values", MATRIX: "a matrix"}


def has_keys(kind: str) -> bool:
    return kind in (KEYS, MATRIX)


def has_values(kind: str) -> bool:
    return kind in (VALUES, MATRIX)


def bias_name(gate: str) -> str:
    return f"{gate} bias"  # no attribute of z can be named so


def kind_of(operation: str, operands: Sequence[str]) -> str:
    """The kind of an operation's result."""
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

    @property
    def has_keys(self) -> bool:
        return any(has_keys(kind) for _, kind in (*self.gates, *self.states, *self.weights))

    @property
    def has_heads(self) -> bool:
        """Where everything lies along the values, as in the LRU, cutting them into heads changes nothing."""
        return any(kind != VALUES for _, kind in (*self.gates, *self.states, *self.weights))

    def input_kinds(self) -> dict[str, str]:
        groups = {"gate": self.gates, "weight": self.weights, "before": self.states}
        kinds = {f"{group}.{name}": kind for group, declared in groups.items() for name, kind in declared}
        return kinds | {KEY_SIZE: NUMBER}

    def with_biases(self, gates: Sequence[str]) -> "MatrixEquations":
        """The same equations, in which each of these gates first has a learnt bias added, which is one more weight."""
        recorder = Recorder()
        kinds = dict(self.gates)
        inputs = {name: recorder.input(name) for name in self.input_kinds()}
        for gate in gates:
            inputs[f"gate.{gate}"] += recorder.input(f"weight.{bias_name(gate)}")
        biases = tuple((bias_name(gate), kinds[gate]) for gate in gates)
        return replace(self, weights=self.weights + biases, step=recorder.program(self.step.run(inputs)))

    def line_kinds(self) -> list[str]:
        inputs = self.input_kinds()
        kinds = list[str]()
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
            raise InputError(f"outer takes {WORDS[KEYS]} and {WORDS[VALUES]}, not {given}")
        if name != "outer" and set(kinds) == {KEYS, VALUES}:
            raise InputError(f"{given} can be joined only by outer(keys, values)")
        if name == "sum_keys" and not has_keys(kinds[0]):
            raise InputError(f"{given} has no keys to sum or read along")
        term = super().term("mul" if name == "outer" else name, *operands)
        self.kinds[term.line] = kind_of(name, kinds)
        return term

    def reduce(self, operand: Term, matrix: str) -> Term:
        raise InputError('each column of a state evolves alone, so sum with sum_keys, or use MixerDesign(norm="head")')


def trace_matrix_cell(cell: MatrixCell) -> MatrixEquations:
    name = type(cell).__name__
    recorder = _KindChecker()
    _check_declarations(name, cell)

    def declared(group: str, kinds: Mapping[str, str]) -> dict[str, Term]:
        return {key: recorder.declare(f"{group}.{key}", kind) for key, kind in kinds.items()}

    z = Named(**declared("gate", cell.gates), **declared("weight", cell.weights))
    z.key_size = recorder.declare(KEY_SIZE, NUMBER)
    now = traced(name, cell.step, z, Named(**declared("before", cell.states)))
    wanted = {"h": VALUES, **cell.states}
    if not isinstance(now, Named) or not set(wanted) <= set(vars(now)):
        raise InputError(f"{name}.step must return Named({', '.join(f'{key}=...' for key in wanted)})")
    for key, kind in wanted.items():
        if not isinstance(value := getattr(now, key), Term) or recorder.kind(value) != kind:
            found = WORDS[recorder.kind(value)] if isinstance(value, Term) else repr(value)
            raise InputError(f"{name}.step must give {WORDS[kind]} for {key}, not {found}")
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
            raise InputError(f"{name}.{key} must be a dictionary from names to kinds ({kinds}), not {declared!r}")
    in_z = [*cell.gates, *cell.weights, KEY_SIZE]
    if not cell.gates or not cell.states or "h" in cell.states or len(set(in_z)) < len(in_z):
        raise InputError(f"{name} needs a gate, a state other than the output h, and weights named unlike its gates")
    if not isinstance(design := cell.design, MixerDesign):
        raise InputError(f"{name}.design must be a MixerDesign, not {design!r}")
    if hasattr(cell, "step_back"):
        raise InputError(f"{name} has a step_back, but a matrix cell's backward step is always derived; leave it out")
    if design.positions == "rotary":
        raise InputError(f'{name}.design has rotary positions, which are for attention; use "sinusoidal"')
    for key in (*design.not_convolved, *design.from_values, *design.shared, *design.zero_weights):
        known(key, cell.gates, f"gate of {name}")
    for key in design.low_rank:
        known(key, [*cell.gates, OUTPUT_GATE], f"gate of {name}")
    for key in (*cell.initial, *cell.chrono):
        known(key, in_z[:-1], f"gate or weight of {name}")
