"""Mamba (Gu and Dao, 2023): a linear system dS/dt = A S + B x, whose time step Δ, B and C the input selects."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.matrix import KEYS, MATRIX, VALUES, MatrixCell, MixerDesign, outer, read
from seqlab.arch.functions import Number, exp, log, softplus


def initial_time_step(draw: Named) -> Number:
    """The bias for which Δ lies between 0.001 and 0.1, evenly on a log scale."""
    return log(exp(0.001 * exp(draw.uniform * log(100.0))) - 1)


class MambaCell(MatrixCell):
    gates = {"x": VALUES, "dt": VALUES, "B": KEYS, "C": KEYS}
    weights = {"log_A": MATRIX, "D": VALUES}
    initial = {"log_A": lambda draw: log(draw.index), "D": (1.0, 1.0), "dt": initial_time_step}
    chrono = {"dt": lambda draw: -log(draw.lag)}
    design = MixerDesign(convolution=4, gate="silu", expansion=2, heads=1, key_size=16, from_values=("dt", "B", "C"))

    def step(self, z: Named, before: Named) -> Named:
        dt, A = softplus(z.dt), -exp(z.log_A)
        S = exp(dt * A) * before.S + outer(z.B, dt * z.x)  # a small Δ keeps the state and ignores the input
        return Named(h=read(S, z.C) + z.D * z.x, S=S)
