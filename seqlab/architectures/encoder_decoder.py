"""The GRU encoder-decoder, and its two refinements. The model is in `arch/models/seq2seq/`."""

from seqlab.architectures.cell_spec import CellSpec
from seqlab.architectures.network import Attention, Pointer
from seqlab.architectures.recurrent import RecurrentArchitecture


class _WithGRUs(RecurrentArchitecture):
    jobs = ("translation",)

    spec: CellSpec = CellSpec.built_in("gru")


class Seq2seq(_WithGRUs):
    name = "seq2seq"
    label = "Seq2seq"
    summary = "GRU encoder-decoder through one vector"
    suggested = {"translation": {"learning_rate": 0.003}}

    attention: Attention = False


class WithAttention(_WithGRUs):
    name = "attention"
    label = "Attention"
    summary = "the same with additive attention"


class WithPointer(WithAttention):
    name = "pointer"
    label = "Pointer"
    summary = "the same, able to copy words from the source"

    pointer: Pointer = True
