"""seqlab again, on the easy form of a case that could be slow."""

from dataclasses import replace

from seqlab.arch.backends.cpu import CpuBackend
from seqlab.speed import with_seqlab
from seqlab.speed.cases import LayerCase, LongTextCase, RaggedCase, Variants

vanishing, peak_bytes = with_seqlab.layer, with_seqlab.peak_bytes


def ragged(case: RaggedCase) -> Variants:
    return with_seqlab.layer(replace(case, shape=(round(case.lengths().mean()), *case.shape[1:])))


def long_text(case: LongTextCase) -> Variants:
    longest, others, texts = case.shape
    mean = round((longest + others * (texts - 1)) / texts)
    return with_seqlab.long_text(replace(case, shape=(mean, mean, texts)))


def _on_one_thread(case: LayerCase) -> Variants:
    return with_seqlab.both_ways(*with_seqlab.ready_network(case, CpuBackend(threads=1)))


busy = workqueue = crowded = _on_one_thread
