"""Examples with their labels, as read from files, and how they are split."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seqlab.datasets.task import SPLITS, Split
from seqlab.errors import InputError

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 10_000  # each held-out part: its share, and about its most examples
FEWEST_EXAMPLES = 10
FEW_GROUPS = 100  # below which a tenth of them would say too little, and a fifth is held out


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
    regression: bool = False  # whether the labels are numbers to regress on
    test_groups: list[str] | None = None  # of each test example, if groups were kept apart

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


def _split_by_group(
    name: str, examples: Sequence[Example], groups: Sequence[str], missing: list[Split], seed: int, stratified: bool
) -> dict[Split, list[Example]]:
    """The groups are lined up by their commonest label, and dealt out in turn."""
    members = defaultdict(list)
    for example, group in zip(examples, groups):
        members[group or f"alone: {_identity(example)}"].append(example)
    if len(members) <= len(missing):
        raise InputError(f"{name} has {len(members)} groups, too few to hold any out")

    def commonest(group: str) -> str:
        labels = sorted(e.label for e in members[group] if stratified and isinstance(e.label, str))
        return Counter(labels).most_common(1)[0][0] if labels else ""

    names = sorted(members)
    shuffled = [names[n] for n in np.random.default_rng(seed).permutation(len(names))]
    hands = min(len(names), 5) if len(names) < FEW_GROUPS else max(10, len(examples) // MOST_HELD_OUT)
    drawn: dict[Split, list[Example]] = {split: [] for split in ("train", *missing)}
    for n, group in enumerate(sorted(shuffled, key=commonest)):
        hand = n % min(hands, len(names)) - 1  # the first of each turn trains
        drawn[missing[hand] if 0 <= hand < len(missing) else "train"] += sorted(members[group])
    return drawn


def groups_of(wanted: Sequence[Example], examples: Sequence[Example], groups: Sequence[str] | None) -> list[str] | None:
    """None unless all that are wanted are among the examples, and those have groups."""
    found = dict(zip(examples, groups or ()))
    return [found[example] for example in wanted] if all(example in found for example in wanted) else None


def complete_split(
    name: str,
    given: Mapping[Split, Sequence[Example]],
    seed: int = 0,
    share: float = HELD_OUT_SHARE,
    groups: Sequence[str] | None = None,
    stratified: bool = True,
) -> tuple[dict[Split, Sequence[Example]], tuple[str, ...]]:
    """Take the held-out parts that were not given out of the training part, with each class in proportion.

    Copies of a text stay together; or with `groups`, which has one for each training example, those do. The order of
    the rows makes no difference. Also returns notes on what was done.
    """
    missing = [split for split in SPLITS if split not in given]
    if groups and missing:
        drawn = _split_by_group(name, given["train"], groups, missing, seed, stratified)
        return {**given, **drawn}, (f"The {' and '.join(missing)} examples are whole groups, drawn with seed {seed}.",)
    copies = defaultdict(list)
    for example in given["train"]:
        copies[_identity(example)].append(example)
    if missing and len(copies) < FEWEST_EXAMPLES:
        raise InputError(f"{name} has {len(copies)} different examples; splitting it takes at least {FEWEST_EXAMPLES}")

    strata = defaultdict(list)
    for identity in sorted(copies, key=str):
        label = min(example.label for example in copies[identity])
        strata[label if isinstance(label, str) and stratified else ""].append(sorted(copies[identity]))
    share = min(share, MOST_HELD_OUT / len(copies))
    rng = np.random.default_rng(seed)
    drawn = {split: [] for split in ("train", *missing)}
    owed = 0.5  # fractions of an example add up, so that many small classes still fill the held-out parts
    for _, texts in sorted(strata.items()):
        owed += share * len(texts)
        count = min(int(owed), (len(texts) - 1) // max(1, len(missing)))  # every class keeps one to train on
        owed -= count
        for n, text in enumerate(rng.permutation(len(texts))):
            drawn[missing[n // count] if n < count * len(missing) else "train"] += texts[text]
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
