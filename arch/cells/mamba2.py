"""Mamba-2 (Dao and Gu, 2024): Mamba with one A and one Δ for each head, which is linear attention with a decay."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.mamba import initial_time_step
from seqlab.arch.cells.matrix import KEYS, NUMBER, VALUES, MatrixCell, MixerDesign, outer, read
from seqlab.arch.functions import exp, log, softplus


class Mamba2Cell(MatrixCell):
    gates = {"x": VALUES, "B": KEYS, "C": KEYS, "dt": NUMBER}
    weights = {"log_A": NUMBER, "D": NUMBER}
    initial = {"log_A": lambda draw: log(1 + 15 * draw.uniform), "D": (1.0, 1.0), "dt": initial_time_step}
    chrono = {"dt": lambda draw: -log(draw.lag), "log_A": (0.0, 0.0)}
    design = MixerDesign(convolution=4, gate="silu", norm="gated", expansion=2, heads=4)

    def step(self, z: Named, before: Named) -> Named:
        dt, A = softplus(z.dt), -exp(z.log_A)
        S = exp(dt * A) * before.S + outer(z.B, dt * z.x)
        return Named(h=read(S, z.C) + z.D * z.x, S=S)
