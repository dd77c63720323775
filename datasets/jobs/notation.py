"""Dates written as a user's file writes them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime

NUMBERS = {"d": "day", "m": "month", "H": "hour"}  # that a notation may write without a leading zero, as %-d
MOST_TRIED = 400  # cells; enough to meet a day and a month of one digit


def in_notation(time: datetime, notation: str) -> str:
    """As `strftime`, with %-d and its like on every platform."""
    return time.strftime(re.sub(r"%-([dmH])", lambda found: str(getattr(time, NUMBERS[found[1]])), notation))


def _candidates(cell: str) -> Iterator[str]:
    from pandas.tseries.api import guess_datetime_format

    for day_first in (False, True):
        with warnings.catch_warnings(action="ignore"):
            guess = guess_datetime_format(cell, dayfirst=day_first)
        for notation in [guess, guess.replace("%B", "%b")] if guess else []:  # May is both long and short
            for unpadded in ("", "d", "dm", "dmH"):
                yield re.sub(f"%([{unpadded}])", r"%-\1", notation) if unpadded else notation


def notation_of(cells: Sequence[str], times: Sequence[datetime]) -> str | None:
    """The notation that writes each time exactly as its cell, if there is one."""
    every = 1 + len(cells) // MOST_TRIED
    tried = list(zip(times[::every], cells[::every]))
    fitting = (n for n in _candidates(cells[-1]) if all(in_notation(time, n) == cell for time, cell in tried))
    return next(fitting, None)
