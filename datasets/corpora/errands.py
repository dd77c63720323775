"""Errands: say who has what. Every name is new, so a right answer needs words that training never had.

source  zovak met dulim . mirap sold a lamp to tebor .        source  kesta took a map from hunop .
target  tebor has the lamp                                    target  kesta has the map
"""

import string

import numpy as np

from seqlab.datasets.task import SPLITS
from seqlab.datasets.text.labelled import Example, Labelled

SIZES = (4000, 500, 1000)
THINGS = ("lamp", "map", "book", "key", "coin", "cup", "hat", "pen")
ASIDES = ("{} met {} .", "{} called {} .", "{} waved to {} .")
# Each transfer, and which of its two people ends up with the thing.
TRANSFERS = {
    "{} sold a {thing} to {} .": 1,
    "{} gave {} a {thing} .": 1,
    "{} took a {thing} from {} .": 0,
    "{} sold {} a {thing} .": 1,
}


def errands() -> Labelled:
    rng = np.random.default_rng(0)
    numbers = rng.choice(26**6, 8 * sum(SIZES), replace=False)  # so no name comes twice
    names = ("".join(string.ascii_lowercase[n // 26**place % 26] for place in range(6)) for n in numbers.tolist())

    def example() -> Example:
        template = str(rng.choice(list(TRANSFERS)))
        thing = rng.choice(THINGS)
        people = (next(names), next(names))
        sentences = [str(rng.choice(ASIDES)).format(next(names), next(names)) for _ in range(rng.integers(4))]
        sentences.insert(rng.integers(len(sentences) + 1), template.format(*people, thing=thing))
        return Example(" ".join(sentences), (f"{people[TRANSFERS[template]]} has the {thing}",))

    return Labelled(
        "errands", {split: [example() for _ in range(size)] for split, size in zip(SPLITS, SIZES)}, "spaces"
    )
