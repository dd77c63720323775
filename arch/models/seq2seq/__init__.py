"""Encoder-decoders: read one sequence, then write another."""

from seqlab.arch.models.seq2seq.model import EncoderDecoder

__all__ = ["EncoderDecoder"]
