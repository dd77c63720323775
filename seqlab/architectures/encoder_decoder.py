"""The GRU encoder-decoder, and its two refinements. The model is in `arch/models/seq2seq/`."""

from seqlab.architectures.gru import GRU
from seqlab.architectures.network import Attention, Pointer


class Seq2seq(GRU):
    name = "seq2seq"
    label = "Seq2seq"
    summary = "GRU encoder-decoder through one vector"
    jobs = ("translation",)
    suggested = {"translation": {"learning_rate": 0.003}}

    attention: Attention = False


class WithAttention(GRU):
    name = "attention"
    label = "Attention"
    summary = "the same with additive attention"
    jobs = ("translation",)


class WithPointer(WithAttention):
    name = "pointer"
    label = "Pointer"
    summary = "the same, able to copy words from the source"

    pointer: Pointer = True
