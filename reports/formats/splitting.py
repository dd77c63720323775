"""Where to split a table that is too wide or too long."""

import itertools
import math
from collections.abc import Sequence


def even_parts(sizes: Sequence[float], room: float) -> list[range]:
    """The fewest runs of about equal length, each of which fits in `room`."""
    for count in range(1, len(sizes)):
        stops = [math.ceil(len(sizes) * part / count) for part in range(count + 1)]
        if all(sum(sizes[start:stop]) <= room for start, stop in itertools.pairwise(stops)):
            return [range(start, stop) for start, stop in itertools.pairwise(stops)]
    return [range(n, n + 1) for n in range(len(sizes))]
