"""The linear recurrent unit (Orvieto et al., 2023): a complex number for each unit, which turns and shrinks.

    s(t) = λ s(t − 1) + γ B x(t),  with λ = exp(−exp(ν) + iθ)

Its states are vectors alone: no unit has keys. A unit's output is the real part of c s, for a learnt complex c.
"""

import math

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import VALUES, MatrixCell
from seqlab.arch.functions import Number, cos, exp, log, sin, sqrt

SMALLEST, LARGEST = 0.9, 0.999  # |λ| starts evenly on the ring between these


def initial_decay(draw: Named) -> Number:
    return log(-0.5 * log(SMALLEST**2 + draw.uniform * (LARGEST**2 - SMALLEST**2)))


class LRUCell(MatrixCell):
    label = "LRU"
    summary = "linear recurrent unit, with a complex number for each unit"
    gates = {"real": VALUES, "imaginary": VALUES}
    states = {"a": VALUES, "b": VALUES}  # s = a + ib
    weights = dict.fromkeys(("nu", "log_theta", "c_real", "c_imaginary"), VALUES)
    initial = {
        "nu": initial_decay,
        "log_theta": lambda draw: log(2 * math.pi * (1 - draw.uniform)),
        "c_real": (-1.0, 1.0),
        "c_imaginary": (-1.0, 1.0),
    }
    chrono = {"nu": lambda draw: -log(draw.lag), "log_theta": lambda draw: -log(draw.lag)}  # and it turns as slowly
    design = MixerDesign(output_gate="sigmoid", heads=1, key_size=1)

    def step(self, z: Named, before: Named) -> Named:
        size, theta = exp(-exp(z.nu)), exp(z.log_theta)
        turn_real, turn_imaginary = size * cos(theta), size * sin(theta)
        gamma = sqrt(1 - size * size + 1e-7)  # so that a slow unit's state is no larger than a fast one's
        a = turn_real * before.a - turn_imaginary * before.b + gamma * z.real
        b = turn_imaginary * before.a + turn_real * before.b + gamma * z.imaginary
        return Named(h=z.c_real * a - z.c_imaginary * b, a=a, b=b)
