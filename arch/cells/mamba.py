"""Mamba (Gu and Dao, 2023): a linear system dS/dt = A S + B x, whose time step Δ, B and C the input selects."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, MATRIX, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import Number, exp, log, softplus

KEYS_OF_A_HEAD = 16  # the paper's N


def initial_time_step(draw: Named) -> Number:
    """The bias for which Δ lies between 0.001 and 0.1, evenly on a log scale."""
    return log(exp(0.001 * exp(draw.uniform * log(100.0))) - 1)


class MambaCell(MatrixCell):
    label = "Mamba"
    summary = "selective state-space model"
    gates = {"x": VALUES, "dt": VALUES, "B": KEYS, "C": KEYS}
    weights = {"log_A": MATRIX, "D": VALUES}
    initial = {"log_A": lambda draw: log(draw.index), "D": (1.0, 1.0), "dt": initial_time_step}
    chrono = {"dt": lambda draw: -log(draw.lag), "log_A": lambda draw: log(draw.index / KEYS_OF_A_HEAD)}  # all |A| ≤ 1
    design = MixerDesign(
        heads=1,
        expansion=2,
        key_size=KEYS_OF_A_HEAD,
        convolution=4,
        convolution_bias=True,
        output_gate="silu",
        widening=0,
        from_values=("dt", "B", "C"),
        low_rank=("dt",),
    )

    def step(self, z: Named, before: Named) -> Named:
        dt = softplus(z.dt)
        A = -exp(z.log_A)
        S = exp(dt * A) * before.S + outer(z.B, dt * z.x)  # a small Δ keeps the state and ignores the input
        return Named(h=read(S, z.C) + z.D * z.x, S=S)
