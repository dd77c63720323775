"""Gated DeltaNet (Yang et al., 2025): the delta rule, on a state that decays as Mamba-2's does."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.deltanet import DeltaNetCell
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.mamba import initial_time_step
from seqlab.arch.cells.matrix import NUMBER
from seqlab.arch.functions import exp, log, softplus


class GatedDeltaNetCell(DeltaNetCell):
    label = "Gated DeltaNet"
    summary = "the delta rule with a decay"
    gates = {**DeltaNetCell.gates, "dt": NUMBER}
    weights = {"log_A": NUMBER}
    initial = {"log_A": lambda draw: log(16 * (1 - draw.uniform)), "dt": initial_time_step}
    chrono = {"dt": lambda draw: -log(draw.lag), "log_A": (0.0, 0.0)}
    design = MixerDesign(heads=4, expansion=2, key_ratio=0.5, convolution=4, output_gate="silu", norm="head")

    def step(self, z: Named, before: Named) -> Named:
        a = exp(-exp(z.log_A) * softplus(z.dt))
        return super().step(z, Named(S=a * before.S))
