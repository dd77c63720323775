"""Mathematics in labels. Only a label whose author asked for it has any: elsewhere, a $ is a dollar sign."""

import re
from collections.abc import Callable, Sequence

from seqlab.errors import InputError

FORMULA = re.compile(r"(\$[^$]+\$)")


def check_formulas(label: str) -> None:
    """They must be of the part of LaTeX that figures can draw too."""
    from matplotlib.mathtext import MathTextParser

    if not FORMULA.search(label) or "$" in FORMULA.sub("", label) or not label.isprintable():
        raise InputError(f"math = true needs a label with its mathematics between pairs of $, not {label!r}")
    for formula in FORMULA.findall(label):
        try:
            MathTextParser("path").parse(formula)
        except ValueError as error:
            raise InputError(f"{formula} cannot be typeset: {str(error).strip().splitlines()[-1]}") from None


def typeset(text: str, math_labels: Sequence[str], words: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """`text` with `formula` applied to each formula of those labels, and `words` to everything else."""
    if not math_labels or "$" not in text:
        return words(text)
    labels = "|".join(map(re.escape, sorted(math_labels, key=len, reverse=True)))
    pieces = []
    for place, part in enumerate(re.split(f"({labels})", text)):
        within = FORMULA.split(part) if place % 2 else [part]
        pieces += [formula(piece) if n % 2 else words(piece) for n, piece in enumerate(within)]
    return "".join(pieces)
