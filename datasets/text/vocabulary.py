"""Tokens and their ids. A vocabulary comes from training text alone."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from seqlab.datasets.metrics import Array

UNKNOWN, END_OF_LINE = "<unk>", "<eos>"
BLOCK = 2**20  # characters tokenised at a time, so that a large file never becomes one list of strings

PUNCTUATION = r"!-/:-@\[-`{-~\u00a1\u00ab\u00bb\u00bf\u2010-\u205e\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f"
UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"  # scripts without spaces, and emoji
WORD = re.compile(rf"[^\s{PUNCTUATION}{UNSPACED}]+|\S")
TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # what word processors put in


def plain_spelling(text: str) -> str:
    """One spelling for what looks alike: curly quotes, full-width letters, no-break spaces."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY)


TOKENISERS: dict[str, Callable[[str], list[str]]] = {
    "characters": list,
    "cased": str.split,
    "spaces": lambda text: text.lower().split(),  # for text that is tokenised already
    "words": lambda text: WORD.findall(plain_spelling(text).lower()),
}


def _blocks(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = text.find(" ", start + BLOCK) + 1 or len(text)
        yield text[start:stop]
        start = stop


def tokenise(text: str, unit: str) -> Iterator[str]:
    """Characters; or words between white space, with a token for each line end, as the papers count them."""
    if unit == "char":
        return iter(text)
    return itertools.chain.from_iterable(block.replace("\n", f" {END_OF_LINE} ").split() for block in _blocks(text))


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.ids = {token: n for n, token in enumerate(self.tokens)}
        self.unknown = self.ids[UNKNOWN]

    @classmethod
    def count(cls, tokens: Iterable[str], fewest: int = 1, most: int | None = None) -> "Vocabulary":
        """The `most` commonest tokens seen at least `fewest` times, commonest first, and one for all the others."""
        counts = Counter(tokens)
        counts.pop(UNKNOWN, None)
        kept = [token for token, count in counts.most_common(most and most - 1) if count >= fewest]
        return cls([*kept, UNKNOWN])

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> Array:
        ids = map(self.ids.get, tokens, itertools.repeat(self.unknown))
        return np.fromiter(ids, np.min_scalar_type(len(self)))
