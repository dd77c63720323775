"""Cut one text into training, validation and test parts, in order, without letting repeats leak between them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 250_000  # each held-out part: its share of the text, and its most characters
PASSAGE = 40  # characters from which a repeat is a copy rather than a common phrase
FEWEST_PASSAGES = 40  # distinct ones, below which passages are too coarse to split by
LINE = re.compile(r"[^\n]{1,1000}\S{0,100}\n?|\n")  # very long lines come in pieces


class TextSplit(NamedTuple):
    train: str
    valid: str
    test: str
    note: str = ""


def _passages(text: str) -> Iterator[str]:
    """Long lines one by one, and short ones in runs."""
    run = ""
    for match in LINE.finditer(text):
        line = match.group()
        if run and (len(line) >= PASSAGE or len(run) >= PASSAGE):
            yield run
            run = ""
        run += line
    yield run


def _cuts(size: int) -> tuple[int, int]:
    held_out = max(1, min(int(size * HELD_OUT_SHARE), MOST_HELD_OUT))
    return size - 2 * held_out, size - held_out


def split_text(text: str) -> TextSplit:
    """The end of the text is held out, but a passage that repeats goes wherever it first appeared."""
    passages = list(_passages(text))
    first_seen: dict[str, int] = {}
    places = []  # of each passage, in the text as it would be without repeats
    new_text = place = 0
    for passage in passages:
        if len(passage) >= PASSAGE:
            place = first_seen.setdefault(passage.rstrip("\n"), new_text)
            if place == new_text:
                new_text += len(passage)
        places.append(place)  # a scrap stays with the passage before it

    cuts = _cuts(new_text)
    sides = np.searchsorted(cuts, places, side="right").tolist()
    if len(first_seen) < FEWEST_PASSAGES or len(set(sides)) < 3:
        return _split_by_position(text)
    train, valid, test = ("".join(p for p, side in zip(passages, sides) if side == part) for part in range(3))
    moved = int(np.sum(sides < np.maximum.accumulate(sides)))
    note = f"{moved:,} later passages repeat earlier ones and were kept on their side." if moved else ""
    return TextSplit(train, valid, test, note)


def _split_by_position(text: str) -> TextSplit:
    first, second = _cuts(len(text))
    train, valid, test = text[:first], text[first:second], text[second:]
    copied = len(test) >= PASSAGE and test in train
    note = "The text repeats itself throughout, so its scores measure recall, not generalisation." if copied else ""
    return TextSplit(train, valid, test, note)
