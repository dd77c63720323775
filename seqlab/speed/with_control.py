"""seqlab again, on the easy form of a case that could be slow."""

from dataclasses import replace

from seqlab.speed import with_seqlab
from seqlab.speed.cases import RaggedCase, Variants

vanishing = with_seqlab.layer


def ragged(case: RaggedCase) -> Variants:
    return with_seqlab.layer(replace(case, shape=(round(case.lengths().mean()), *case.shape[1:])))
