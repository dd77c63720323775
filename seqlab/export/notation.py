"""Formulas as a textbook writes them, in plain text and in LaTeX."""

import re
from typing import NamedTuple

from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER, VALUES
from seqlab.export.formulas import Formula

GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "lambda": "λ", "nu": "ν", "theta": "θ", "phi": "φ", "tau": "τ"}
SUM, QUOTIENT, PRODUCT, ATOM = range(4)  # how tightly each binds
FUNCTIONS = {"sigmoid": "σ", "maximum": "max"}


class Notation(NamedTuple):
    latex: bool
    has_kinds: bool  # in a matrix cell; in any other, every value is a vector

    def pick(self, plain: str, latex: str) -> str:
        return latex if self.latex else plain

    def letter(self, name: str) -> str:
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        if name == "dt":
            return self.pick("Δ", r"\Delta ")
        if name in GREEK:
            return self.pick(GREEK[name], f"\\{name} ")
        if not self.latex or len(name) == 1:
            return name
        if numbered := re.fullmatch(r"([A-Za-z]+)_?(\d+)", name):
            return f"{{{self.letter(numbered[1])}_{{{numbered[2]}}}}}"
        return r"\mathrm{" + name.replace("_", r"\_") + "}"

    def indexed(self, letter: str, index: str) -> str:
        return self.pick(f"{letter}_{index}", f"{letter}_{{{index}}}")

    def gradient(self, of: str) -> str:
        return self.pick("δ", r"\delta ") + of

    def symbol(self, name: str, weights: tuple[str, ...] = ()) -> str:
        """The symbol of an input or a named value. A weight stands for itself, and a gate is z before its function."""
        group, dot, rest = name.partition(".")
        if not dot:
            if name == "key_size":
                return self.indexed("d", "k")
            if name.startswith("d_"):
                return self.gradient(self.symbol(re.sub("^z_", "z.", name[2:]), weights))
            return self.letter(name)
        if group == "before":
            return self.letter(rest) + self.pick("(t−1)", "_{t-1}")
        if group == "d":  # from the output and the next step
            return self.gradient(self.letter(rest)) + self.pick("⁺", "^{+}")
        return self.letter(rest) if rest in weights else self.indexed("z", self.letter(rest))

    def function(self, name: str) -> str:
        name = FUNCTIONS.get(name, name)
        return self.pick(name, r"\sigma" if name == "σ" else f"\\mathrm{{{name}}}")


class Writer(NamedTuple):
    notation: Notation
    weights: tuple[str, ...]

    def __call__(self, formula: Formula, within: int = SUM) -> str:
        text, binding = self._written(formula)
        return f"({text})" if binding < within else text

    def _transposed(self, formula: Formula) -> str:
        text = self(formula, ATOM)
        return self.notation.pick(f"{text}ᵀ", f"{{{text}}}^{{\\top}}")

    def _side_by_side(self, first: str, second: str) -> tuple[str, int]:
        return first + self.notation.pick(" ", r"\,") + second, PRODUCT

    def _product(self, a: Formula, b: Formula) -> tuple[str, int]:
        pick = self.notation.pick
        kinds = (a.kind, b.kind)
        if a == b:
            return pick(f"{self(a, ATOM)}²", f"{{{self(a, ATOM)}}}^2"), ATOM
        for first, second in ((a, b), (b, a)):
            if second.operation == "div" and second.operands[0].text == "1.0":
                return self._written(Formula("div", (first, second.operands[1])))
            if (first.kind, second.kind) == (KEYS, VALUES):
                return self._side_by_side(self(first, ATOM), self._transposed(second))
            if (first.kind, second.kind) == (KEYS, MATRIX):
                return self._side_by_side(f"{self.notation.function('diag')}({self(first)})", self(second, ATOM))
            if (first.kind, second.kind) == (MATRIX, VALUES):
                return self._side_by_side(self(first, ATOM), f"{self.notation.function('diag')}({self(second)})")
        if "number" in (a.operation, b.operation) or (self.notation.has_kinds and NUMBER in kinds):
            is_swapped = b.operation == "number" or (b.kind == NUMBER != a.kind)
            first, second = (b, a) if is_swapped else (a, b)
            return self._side_by_side(
                self(first, PRODUCT), self(second, ATOM if second.operation == "neg" else PRODUCT)
            )
        return self(a, PRODUCT) + pick(" ⊙ ", r" \odot ") + self(b, ATOM if b.operation == "neg" else PRODUCT), PRODUCT

    def _sum(self, operation: str, term: Formula) -> tuple[str, int]:
        """A sum of products is a product of matrices or vectors."""
        along = KEYS if operation == "sum_keys" else VALUES
        if term.operation == "mul":
            for a, b in (term.operands, term.operands[::-1]):
                if b.kind == along and a.kind in (along, MATRIX):
                    is_plain = (a.kind, along) == (MATRIX, VALUES)
                    return self._side_by_side(self(a, ATOM) if is_plain else self._transposed(a), self(b, ATOM))[
                        0
                    ], PRODUCT
        return self.notation.pick(f"Σ_{along}", f"\\sum_{{\\mathrm{{{along}}}}}") + f"({self(term)})", ATOM

    def _written(self, formula: Formula) -> tuple[str, int]:
        operation, operands, text, _ = formula
        pick = self.notation.pick
        if operation == "number":
            digits = re.sub(r"^1e-0*(\d+)$", pick(r"1e-\1", r"10^{-\1}"), f"{float(text):g}")
            return digits.replace("-", pick("−", "-")), SUM if text.startswith("-") else ATOM
        if operation in ("input", "name"):
            return self.notation.symbol(text, self.weights), ATOM
        a, b = operands[0], operands[-1]
        if operation in ("add", "sub"):
            is_minus = (operation == "sub") != (b.operation == "neg")
            b = b.operands[0] if b.operation == "neg" else b
            return f"{self(a)} {pick('−', '-') if is_minus else '+'} {self(b, QUOTIENT if is_minus else SUM)}", SUM
        if operation == "mul":
            return self._product(a, b)
        if operation == "div":
            return pick(
                f"{self(a, PRODUCT)} / {self(b, ATOM)}", f"\\frac{{{self(a)}}}{{{self(b)}}}"
            ), PRODUCT if self.notation.latex else QUOTIENT
        if operation == "neg":
            return pick("−", "-") + self(a, QUOTIENT), SUM
        if operation in ("gt", "ge"):
            sign = " > " if operation == "gt" else pick(" ≥ ", r" \geq ")
            return f"[{self(a)}{sign}{self(b)}]", ATOM
        if operation in ("times", "times_back"):
            return self._side_by_side(self(b) if operation == "times" else self._transposed(b), self(a, ATOM))
        if operation in ("sum_keys", "sum_values"):
            return self._sum(operation, a)
        if operation == "spread":
            return self._written(a)
        if operation in ("sqrt", "abs"):
            return (f"|{self(a)}|" if operation == "abs" else pick(f"√{self(a, ATOM)}", f"\\sqrt{{{self(a)}}}")), ATOM
        return f"{self.notation.function(operation)}({', '.join(self(operand) for operand in operands)})", ATOM
