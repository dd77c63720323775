"""How summaries are scored."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np


@cache
def _scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # slow to import

    return RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)


def rouge(written: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Mean F1, each summary against the reference that suits it best by ROUGE-1, as in Cachola et al. (2020)."""
    best = [
        max((_scorer().score(one, text) for one in own), key=lambda s: s["rouge1"].fmeasure)
        for text, own in zip(written, references)
    ]
    return {name: float(np.mean([scores[name].fmeasure for scores in best])) for name in best[0]}


def first_sentence(text: str) -> str:
    """Where a text has a sentence on each line, its first line."""
    return text.partition("\n")[0] if "\n" in text else re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
