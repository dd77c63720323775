"""The Transformer (Vaswani et al., 2017), as Llama has it (Touvron et al., 2023): residual blocks with attention."""

from seqlab.architectures.mixer_specs import ATTENTION, MixerSpec, find_mixer
from seqlab.architectures.residual import ResidualArchitecture


class Transformer(ResidualArchitecture):
    name = "transformer"
    label = "Transformer"
    summary = "self-attention, with no recurrence"

    specs: tuple[MixerSpec, ...] = (find_mixer(ATTENTION),)
