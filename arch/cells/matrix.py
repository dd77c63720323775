"""The contract for cells whose state is a matrix for each head: linear attention, state-space models and their kin."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from seqlab.arch.cells.cell import Named, Start
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.compiler.terms import Term
from seqlab.arch.functions import Number, sqrt, sum_keys

# What one head has of a value: one number, a vector along its keys or along its values, or a (keys × values) matrix.
NUMBER, KEYS, VALUES, MATRIX = KINDS = "number", "keys", "values", "matrix"


class MatrixCell(ABC):
    """One step for one head. Gates read the input only, z = x W + b, and each column of a matrix evolves alone.

    `step` finds the gates, the weights and `key_size` in z. Arithmetic repeats a smaller kind of value along a larger.
    """

    label: str  # of a built-in cell, with a summary for `seqlab list`. A user's goes by its class's name
    summary: str
    gates: Mapping[str, str]  # each one's kind: NUMBER, KEYS or VALUES
    states: Mapping[str, str] = {"S": MATRIX}  # they start at zero
    weights: Mapping[str, str] = {}  # learnt, and the same at every step
    initial: Mapping[str, Start] = {}  # a weight or a gate's bias → where it starts, if not at 0
    chrono: Mapping[str, Start] = {}  # where they start instead, so as to remember for `draw.lag` steps
    design: MixerDesign = MixerDesign(norm="head")

    @abstractmethod
    def step(self, z: Named, before: Named) -> Named:
        """Return the new states, and the output h, a vector along the values."""


def outer(keys: Number, values: Number) -> Number:
    """The matrix k vᵀ."""
    return keys.recorder.term("outer", keys, values) if isinstance(keys, Term) else keys * values


def read(S: Number, keys: Number) -> Number:
    """Sᵀk: what a key finds in a state."""
    return sum_keys(S * keys)


def unit_length(keys: Number, epsilon: float = 1e-6) -> Number:
    return keys * (1 / sqrt(sum_keys(keys * keys) + epsilon))
