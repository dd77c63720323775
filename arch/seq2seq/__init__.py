"""Encoder-decoders: read one sequence, then write another."""

from seqlab.arch.seq2seq.model import EncoderDecoder

__all__ = ["EncoderDecoder"]
