"""DeltaProduct (Siems et al., 2025): the delta rule several times for each token. Two reflections make a rotation."""

from typing import Annotated

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, NUMBER, VALUES, MatrixCell, outer, read, unit_length
from seqlab.arch.functions import sigmoid, sqrt
from seqlab.errors import InputError

MOST_REFLECTIONS = 8  # the compiled step grows with their square


class DeltaProductCell(MatrixCell):
    label = "DeltaProduct"
    summary = "the delta rule several times for each token, so that it can rotate the state"
    design = MixerDesign(convolution=4, norm="head")

    def __init__(self, reflections: Annotated[int, "steps of the delta rule for each token"] = 2) -> None:
        if not 1 <= reflections <= MOST_REFLECTIONS:
            raise InputError(f"reflections must be from 1 to {MOST_REFLECTIONS}, not {reflections}")
        self.reflections = reflections
        self.gates = {"q": KEYS}
        for n in range(reflections):
            self.gates |= {f"k{n}": KEYS, f"v{n}": VALUES, f"beta{n}": NUMBER}

    def step(self, z: Named, before: Named) -> Named:
        S = before.S
        for n in range(self.reflections):
            k, v, beta = (getattr(z, f"{letter}{n}") for letter in ("k", "v", "beta"))
            k = unit_length(k)
            S = S + outer(k, 2 * sigmoid(beta) * (v - read(S, k)))  # with β = 2, a reflection
        return Named(h=read(S, unit_length(z.q) * (1 / sqrt(z.key_size))), S=S)
