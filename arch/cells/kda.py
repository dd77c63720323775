"""Kimi Delta Attention (Kimi Team, 2025): Gated DeltaNet, with a decay for each key rather than for each head."""

from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.gated_deltanet import GatedDeltaNetCell
from seqlab.arch.cells.mamba import initial_time_step
from seqlab.arch.cells.matrix import KEYS
from seqlab.arch.functions import log


class KDACell(GatedDeltaNetCell):
    """The step is Gated DeltaNet's. There, a = exp(−A Δ) is one number; here Δ, and so a, lies along the keys."""

    label = "KDA"
    summary = "the delta rule with a decay for each key"
    gates = {**GatedDeltaNetCell.gates, "dt": KEYS}
    initial = {"log_A": lambda draw: log(1 + 15 * draw.uniform), "dt": initial_time_step}
    design = MixerDesign(convolution=4, output_gate="sigmoid", norm="head", low_rank=("dt", "output_gate"), rank="head")
