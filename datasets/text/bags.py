"""Texts without their order: a sparse row of word counts each."""

from typing import Any

import numpy as np

from seqlab.datasets.jobs.sentences import Ragged
from seqlab.datasets.metrics import Array


def bag_of_words(texts: Ragged, vocabulary: int, idf: Array | None = None) -> Any:
    """A CSR matrix (texts, vocabulary) of counts; or with `idf`, of count × idf in rows of length 1."""
    from scipy.sparse import csr_array  # slow to import, and few runs need it

    rows = np.repeat(np.arange(len(texts.lengths)), texts.lengths)
    bags = csr_array((np.ones(len(rows), np.float32), (rows, texts.values)), (len(texts.lengths), vocabulary))
    if idf is not None:
        weighted = bags.data * idf[bags.indices]
        norms = np.sqrt(np.add.reduceat(weighted**2, bags.indptr[:-1]))
        bags.data[...] = weighted / np.repeat(norms, np.diff(bags.indptr))
    return bags


def inverse_document_frequency(texts: Ragged, vocabulary: int) -> Array:
    """1 + ln(texts / texts with the word), counted as if one more text held every word."""
    holding = np.bincount(bag_of_words(texts, vocabulary).indices, minlength=vocabulary)
    return 1 + np.log((1 + len(texts.lengths)) / (1 + holding))
