"""Gated linear attention (Yang et al., 2024): each key forgets at a rate that the input chooses."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import exp, log, softplus, sqrt

TEMPERATURE = 16  # a = σ(z) to the power 1 / 16, so that forgetting starts slow


class GLACell(MatrixCell):
    label = "GLA"
    summary = "gated linear attention, with a decay for each key"
    gates = {"q": KEYS, "k": KEYS, "v": VALUES, "a": KEYS}
    chrono = {"a": lambda draw: log(draw.lag / TEMPERATURE)}
    design = MixerDesign(key_ratio=0.5, output_gate="silu", norm="head", low_rank=("a",), rank=16)

    def step(self, z: Named, before: Named) -> Named:
        a = exp(softplus(-z.a) * (-1 / TEMPERATURE))
        S = a * before.S + outer(z.k, z.v)
        return Named(h=read(S, z.q * (1 / sqrt(z.key_size))), S=S)
