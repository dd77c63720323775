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
    if idf is None:
        return bags
    weighting = _tfidf()
    weighting.idf_ = idf
    return csr_array(weighting.transform(bags, copy=False))


def inverse_document_frequency(texts: Ragged, vocabulary: int) -> Array:
    return _tfidf().fit(bag_of_words(texts, vocabulary).astype(float)).idf_


def _tfidf() -> Any:
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer()
