"""The Transformer (Vaswani et al., 2017), with the norm before each sublayer."""

from seqlab.arch.bodies.transformer.body import TransformerBody

__all__ = ["TransformerBody"]
