"""Mamba-2 (Dao and Gu, 2024): Mamba with one A and one Δ for each head, which is linear attention with a decay."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.mamba import initial_time_step
from seqlab.arch.cells.matrix import KEYS, NUMBER, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import exp, log, softplus


class Mamba2Cell(MatrixCell):
    label = "Mamba-2"
    summary = "selective state-space model with one decay for each head"
    gates = {"x": VALUES, "B": KEYS, "C": KEYS, "dt": NUMBER}
    weights = {"log_A": NUMBER, "D": NUMBER}
    initial = {"log_A": lambda draw: log(1 + 15 * draw.uniform), "D": (1.0, 1.0), "dt": initial_time_step}
    chrono = {"dt": lambda draw: -log(draw.lag), "log_A": (0.0, 0.0)}
    design = MixerDesign(
        heads=4,
        expansion=2,
        key_size=16,
        convolution=4,
        convolution_bias=True,
        output_gate="silu",
        norm="gated",
        widening=0,
        shared=("B", "C"),
    )

    def step(self, z: Named, before: Named) -> Named:
        dt = softplus(z.dt)
        A = -exp(z.log_A)
        S = exp(dt * A) * before.S + outer(z.B, dt * z.x)
        return Named(h=read(S, z.C) + z.D * z.x, S=S)
