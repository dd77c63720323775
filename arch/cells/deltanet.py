"""DeltaNet (Schlag et al., 2021; Yang et al., 2024): the state learns each key's value by the delta rule."""

from typing import Annotated

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, NUMBER, VALUES, MatrixCell, outer, read, unit_length
from seqlab.arch.functions import sigmoid, sqrt


class DeltaNetCell(MatrixCell):
    label = "DeltaNet"
    summary = "linear attention that overwrites by the delta rule"
    gates = {"q": KEYS, "k": KEYS, "v": VALUES, "beta": NUMBER}
    design = MixerDesign(convolution=4, norm="head")

    def __init__(self, negative_eigenvalues: Annotated[bool, "let the delta rule's β reach 2"] = False) -> None:
        # With β up to 2, a step can reflect the state, and so keep parity (Grazzi et al., 2025).
        self.largest_beta = 2 if negative_eigenvalues else 1

    def step(self, z: Named, before: Named) -> Named:
        k = unit_length(z.k)
        beta = self.largest_beta * sigmoid(z.beta)
        S = before.S + outer(k, beta * (z.v - read(before.S, k)))  # correct what the key finds towards the value
        return Named(h=read(S, unit_length(z.q) * (1 / sqrt(z.key_size))), S=S)
