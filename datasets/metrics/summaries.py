"""How summaries are scored."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from seqlab.datasets.text.vocabulary import WORD


class _Tokeniser:
    """rouge-score's own drops all but a to z and digits, which leaves nothing of most scripts."""

    def __init__(self) -> None:
        from rouge_score.tokenizers import DefaultTokenizer

        self.english = cache(DefaultTokenizer(use_stemmer=True).tokenize)

    def tokenize(self, text: str) -> list[str]:
        tokens = []
        for word in WORD.findall(text.lower()):
            if (
                any(letter.isalnum() and not letter.isascii() for letter in word)
                or unicodedata.category(word[0]) == "Mn"
            ):
                tokens.append(word)
            else:
                tokens += self.english(word)
        return tokens


@cache
def _scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # slow to import

    return RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=_Tokeniser())


def rouge(written: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Mean F1, each summary against the reference that suits it best by ROUGE-1, as in Cachola et al. (2020)."""
    best = [
        max((_scorer().score(one, text) for one in text_references), key=lambda s: s["rouge1"].fmeasure)
        for text, text_references in zip(written, references)
    ]
    return {name: float(np.mean([scores[name].fmeasure for scores in best])) for name in best[0]}


def first_sentence(text: str) -> str:
    """Where a text has a sentence on each line, its first line."""
    return text.partition("\n")[0] if "\n" in text else re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
