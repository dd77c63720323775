"""Whether labels that are numbers name classes, or are amounts to regress on."""

from seqlab.datasets.readers.hints import Hints, Reading
from seqlab.datasets.readers.numbers import is_number, read_numbers
from seqlab.errors import InputError

MOST_GRADES = 10  # different values that may still be classes, though they are not whole: half stars, say
FEW_CLASSES, MANY_CLASSES = 20, 100
MOSTLY = 0.9  # of the different labels being numbers, the rest are mistakes, such as n/a, and not classes
FEWEST_IN_A_CLASS = 5  # on average


def _are_amounts(name: str, labels: list[str], decimal: str | None) -> bool:
    different = set(labels)
    distinct = list(filter(is_number, different))
    if len(distinct) <= MOST_GRADES or len(distinct) < MOSTLY * len(different):
        return False
    values = read_numbers(name, distinct, [labels.index(distinct[0])] * len(distinct), decimal)
    if (values % 1).any():
        return True
    are_numbered = values.max() - values.min() < len(values) <= MANY_CLASSES
    if len(values) <= FEW_CLASSES or are_numbered:
        return False
    if len(labels) >= FEWEST_IN_A_CLASS * len(values):
        raise InputError(
            f"the labels of {name} are {len(values):,} different whole numbers, which may be amounts or classes; "
            "say which with --kind regression, or with --kind classification for texts and --kind sequences for numbers"
        )
    return True


def with_its_targets(name: str, reading: Reading, hints: Hints) -> Reading:
    """A reading of labelled texts or sequences, as regression if that is what it is."""
    content = reading.content
    labels = [example.label for example in content] if isinstance(content, list) else content.labels
    is_said = "regression" in (hints.kind, reading.kind)
    if not (is_said or (hints.kind is None and _are_amounts(name, labels, hints.decimal))):
        return reading
    for label in (label for label in labels if not is_number(label)):
        raise InputError(
            f"{name}: the label {label!r} is not a number, so it cannot be regressed on; correct it or remove its row"
        )
    numbers = list(map(repr, read_numbers(name, labels, list(range(1, len(labels) + 1)), hints.decimal).tolist()))
    if isinstance(content, list):
        content = [example._replace(label=number) for example, number in zip(content, numbers)]
    else:
        content = content._replace(labels=numbers)
    notes = [*reading.notes, "The labels are read as amounts to regress on, not as classes."]
    return reading._replace(
        kind="regression", content=content, notes=notes, hints_used=(*reading.hints_used, "decimal")
    )
