"""A language model in use, a token at a time."""

import copy
from numbers import Integral
from typing import Any

import numpy as np

from seqlab.arch import Model
from seqlab.arch.backends import Array
from seqlab.arch.models.stream import TokenStream
from seqlab.arch.turns import Turns
from seqlab.datasets import Batch
from seqlab.datasets.jobs.language import TextCodec
from seqlab.datasets.task import NO_TARGETS
from seqlab.errors import InputError


class _CountedStream:
    """An n-gram model keeps its context itself, so each stream has a shallow copy."""

    def __init__(self, model: Any) -> None:
        self.model = copy.copy(model)
        self.read = 0

    def step(self, token: int) -> Array:
        self.read += 1
        return self.model.probabilities(Batch(np.array([[token]]), NO_TARGETS, continues=self.read > 1))[0]


class Stream:
    """`tokens` lists the vocabulary, in the order of the ids and of the probabilities."""

    def __init__(self, model: Any, codec: TextCodec, turns: Turns) -> None:
        self.tokens = codec.tokens
        self._vocabulary = codec.vocabulary
        self._turns = turns
        self._stream = TokenStream(model) if isinstance(model, Model) else _CountedStream(model)

    def step(self, token: str | int) -> Array:
        """Read a character, a word or an id, and return the probability of each next token."""
        if isinstance(token, str):
            token = self._vocabulary.ids.get(token, self._vocabulary.unknown)
        elif not (type(token) is int or isinstance(token, Integral)) or not 0 <= token < len(self.tokens):
            raise InputError(f"a token is a string, or an id from 0 to {len(self.tokens) - 1}, not {token!r}")
        with self._turns.lock:
            return self._stream.step(token)
