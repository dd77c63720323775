"""Word vectors in text: GloVe's, word2vec's (which has a line of sizes first), and SENNA's (whose words lie apart)."""

import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.errors import InputError

SENNA_WORDS = ("words.lst", "../hash/words.lst")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Line by line, as these files run to gigabytes. Some have words that were cut in the middle of a character.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from ((number, line.strip(" \t\n")) for number, line in enumerate(file, 1) if line.strip())


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def read_vectors(path: Path, wanted: Collection[str]) -> dict[str, Array]:
    """The vectors of the `wanted` words that the file has."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    lines = _lines(path)
    opening = list(itertools.islice(lines, 20))
    if len(opening) > 1 and len(sizes := opening[0][1].split()) == 2 and all(map(str.isdecimal, sizes)):
        del opening[0]
    rows = [line.split() for _, line in opening]
    size = min((len(list(itertools.takewhile(_is_float, reversed(row)))) for row in rows), default=0)
    if size == 0:
        raise InputError(f"{path} is not a text file of word vectors, with a word and then its numbers on each line")
    numbered: Iterator[tuple[int, str]] = itertools.chain(opening, lines)
    if all(len(row) == size for row in rows):
        listing = next((path.parent / name for name in SENNA_WORDS if (path.parent / name).is_file()), None)
        if listing is None:
            raise InputError(f"{path} has numbers and no words; put SENNA's words.lst beside it")
        numbered = ((number, f"{word} {line}") for (number, line), (_, word) in zip(numbered, _lines(listing)))

    vectors = {}
    for number, line in numbered:
        word = line.replace("\t", " ").partition(" ")[0]
        if word in wanted and word not in vectors:
            numbers = line[len(word) :].split()
            if len(numbers) > size and not _is_float(numbers[0]):
                continue  # a phrase that begins with this word
            if (
                len(numbers) != size
                or not all(map(_is_float, numbers))
                or not np.isfinite(vector := np.array(numbers, float)).all()
            ):
                raise InputError(f"{path}, line {number}: expected a word and {size} numbers")
            vectors[word] = vector
    return vectors
