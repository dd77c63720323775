"""The PyTorch class of a cell, written from its equations. A name from a model's file is quoted, or checked."""

import re
from collections.abc import Mapping
from typing import Any

from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.arch.compiler.tracing import formulas_in
from seqlab.export.formulas import Formula, formula_of, step_of

INFIX = {"add": ("+", 1), "sub": ("-", 1), "mul": ("*", 2), "div": ("/", 2), "times": ("@", 2)}  # with its precedence
CALLS = {name: f"torch.{name}({{}})" for name in ("sigmoid", "tanh", "relu", "exp", "log", "sqrt", "sin", "cos", "abs")}
CALLS |= {
    "softplus": "F.softplus({})",
    "maximum": "torch.maximum({}, {})",
    "mean": "torch.mean({}, -1, keepdim=True)",
    "sum_keys": "torch.sum({}, -2, keepdim=True)",
    "sum_values": "torch.sum({}, -1, keepdim=True)",
    "spread": "({})",
    "times_back": "({}) @ {}.T",
}
ATOM = 3


def code(formula: Formula, within: int = 0) -> str:
    """`within` is the precedence that its place demands."""
    operation, operands, text, _ = formula
    if operation == "number":
        return f"float({text!r})" if "inf" in text else text.removesuffix(".0")
    if operation == "name":
        return text
    if operation == "input":
        group, _, name = text.partition(".")
        return f"{group}[{name!r}]" if name else {key: key for key in ("key_size", "index", "lag", "uniform")}[text]
    if operation in INFIX:
        symbol, precedence = INFIX[operation]
        written = f"{code(operands[0], precedence)} {symbol} {code(operands[1], precedence + 1)}"
        return f"({written})" if precedence < within else written
    if operation == "neg":
        return f"-{code(operands[0], ATOM)}"
    tensors = [operand for operand in operands if operand.operation != "number"]
    if operation in ("gt", "ge"):
        comparison = (" > " if operation == "gt" else " >= ").join(map(code, operands))
        return f"({comparison}).type_as({code(tensors[0])})"
    if operation == "maximum" and len(tensors) == 1:
        return f"torch.clamp({code(tensors[0])}, min={code(next(o for o in operands if o not in tensors))})"
    written = CALLS[operation].format(*map(code, operands))
    return f"({written})" if operation == "times_back" else written


def class_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", name.removesuffix("Cell")).lstrip("0123456789")[:40] + "Cell"


def _tensor(formula: Formula, like: str) -> str:
    return f"torch.full_like({like}, {code(formula)})" if formula.operation == "number" else code(formula)


def _starts(method: str, arguments: str, starts: Mapping[str, Any]) -> list[str]:
    draws = ("uniform", "index", "lag")
    lines = []
    programs = dict(formulas_in(method, starts, draws))
    for name, start in starts.items():
        if name in programs:
            value = _tensor(formula_of(programs[name]), "index")
        else:
            value = f"torch.empty_like(index).uniform_({float(start[0])!r}, {float(start[1])!r})"
        lines.append(f"            {name!r}: {value},")
    drawing = (
        ["        uniform = torch.rand_like(index)"] if any("uniform" in p.inputs() for p in programs.values()) else []
    )
    body = [*drawing, "        return {", *lines, "        }"] if lines else ["        return {}"]
    return ["", f"    def {method}(self, {arguments}):", *body]


def _step(cell: Cell | MatrixEquations, arguments: str) -> list[str]:
    step = step_of(cell)
    results = ", ".join(f"{name!r}: {_tensor(formula, f'before[{name!r}]')}" for name, formula in step.results.items())
    lines = [f"        {name} = {code(formula)}" for name, formula in step.forward]
    return ["", f"    def step(self, {arguments}):", *lines, f"        return {{{results}}}"]


def cell_class(name: str, cell: Cell) -> str:
    declared = {
        "INPUT_GATES": cell.reading_input,
        "STATE_GATES": cell.reading_state,
        "BIASED": cell.biased,
        "MATRICES": cell.matrices,
        "STATES": cell.states,
        "FORGET_GATE": cell.forget_gate,
        "WRITE_GATE": cell.write_gate,
    }
    lines = [f"class {name}(Recurrence):", *(f"    {key} = {value!r}" for key, value in declared.items())]
    return "\n".join([*lines, *_step(cell, "z, before"), *_starts("starts", "index", cell.initial)])


def rule_class(name: str, rule: MatrixEquations, sources: Mapping[str, str], biased: tuple[str, ...]) -> str:
    declared = {
        "GATES": dict(rule.gates),
        "SOURCES": dict(sources),
        "WEIGHTS": dict(rule.weights),
        "BIASED": biased,
        "STATES": dict(rule.states),
    }
    lines = [f"class {name}(MatrixMixer):", *(f"    {key} = {value!r}" for key, value in declared.items())]
    lines += [*_step(rule, "z, before, key_size"), *_starts("starts", "index", rule.initial)]
    return "\n".join([*lines, *_starts("chrono_starts", "index, lag", rule.chrono)])
