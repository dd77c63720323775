"""Examples with their labels, as read from files, and how they are split."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seqlab.datasets.task import SPLITS, Split
from seqlab.errors import InputError

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 10_000  # each held-out part: its share, and about its most examples
FEWEST_EXAMPLES = 10


class Example(NamedTuple):
    text: Any  # a string, or a tuple of words to tag
    label: Any  # a class, a tuple of tags, or a tuple of right targets


@dataclass(frozen=True, eq=False)
class Labelled:
    name: str
    parts: Mapping[Split, Sequence[Example]]
    tokeniser: str
    notes: tuple[str, ...] = ()
    summaries: bool = False  # whether targets are summaries, which need not match exactly
    text_column: str | None = None  # of the table that they were read from

    @cached_property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        for split in SPLITS:
            digest.update(json.dumps(self.parts[split]).encode())
        return digest.hexdigest()


def _identity(example: Example) -> Hashable:
    """Texts that differ only in case, spacing or punctuation are one text."""
    text = example.text if isinstance(example.text, str) else " ".join(example.text)
    return "".join(filter(str.isalnum, text.casefold())) or text


def complete_split(
    name: str, given: Mapping[Split, Sequence[Example]], seed: int = 0, share: float = HELD_OUT_SHARE
) -> tuple[dict[Split, Sequence[Example]], tuple[str, ...]]:
    """Take the held-out parts that were not given out of the training part, with each class in proportion.

    Copies of a text stay together, and the order of the rows makes no difference. Also returns notes on what was done.
    """
    missing = [split for split in SPLITS if split not in given]
    copies = defaultdict(list)
    for example in given["train"]:
        copies[_identity(example)].append(example)
    if missing and len(copies) < FEWEST_EXAMPLES:
        raise InputError(f"{name} has {len(copies)} different examples; splitting it takes at least {FEWEST_EXAMPLES}")

    strata = defaultdict(list)
    for identity in sorted(copies, key=str):
        label = min(example.label for example in copies[identity])
        strata[label if isinstance(label, str) else ""].append(sorted(copies[identity]))
    share, rng = min(share, MOST_HELD_OUT / len(copies)), np.random.default_rng(seed)
    drawn: dict[Split, list[Example]] = {split: [] for split in ("train", *missing)}
    owed = 0.5  # fractions of an example add up, so that many small classes still fill the held-out parts
    for _, groups in sorted(strata.items()):
        owed += share * len(groups)
        count = min(int(owed), (len(groups) - 1) // max(1, len(missing)))  # every class keeps one to train on
        owed -= count
        for n, group in enumerate(rng.permutation(len(groups))):
            drawn[missing[n // count] if n < count * len(missing) else "train"] += groups[group]
    if not all(drawn.values()):
        raise InputError(f"{name} has too few examples of each label to hold any out")

    notes = []
    if missing:
        repeats = len(given["train"]) - len(copies)
        kept = f"; {repeats:,} repeats stay with their first copy" if repeats else ""
        notes.append(f"The {' and '.join(missing)} examples were drawn from the training file with seed {seed}{kept}.")
    for split in given.keys() - {"train"}:
        if shared := sum(_identity(example) in copies for example in given[split]):
            notes.append(f"{shared:,} of the given {split} examples are also in the training file.")
    return {**given, **drawn}, tuple(sorted(notes))
