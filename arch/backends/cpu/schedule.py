"""The order in which the time loop visits tokens. Padding is not in it, so it costs nothing and reaches nothing.

Sequences are dealt, longest first, into groups of equal work that threads run independently. A group's rows of the
tape are its initial states, then step 0 of its sequences, then step 1 of those still going, and so on.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from seqlab.arch.backends import Array, Indices
from seqlab.arch.backends.cpu.jit import Flag, Index, kernel

Starts = types.Array(types.intp, 2, "A")

STEP_COST = 0.6  # of reading U once more, in tokens: what a group pays for each step of its longest sequence


class Schedule(NamedTuple):
    starts: Indices  # (groups, steps + 2): the tape row of a group's initial states, of each step, and of its end
    places: Indices  # (tape rows,): the sequence of an initial state, or a token's row of x and y
    ends: Indices  # (batch,): the tape row of each sequence's final state


def make_schedule(lengths: Indices, groups: int, reverse: bool) -> Schedule:
    batch = len(lengths)
    schedule = Schedule(
        starts=np.empty((groups, int(lengths.max()) + 2), np.intp),
        places=np.empty(batch + int(lengths.sum()), np.intp),
        ends=np.empty(batch, np.intp),
    )
    order = np.argsort(-lengths, kind="stable")
    owners = np.empty(batch, np.intp)
    _deal(lengths, order, np.zeros(groups), owners)
    _fill(lengths, order[owners.argsort(kind="stable")], np.bincount(owners, minlength=groups), reverse, *schedule)
    return schedule


@kernel(Index, Index, types.float64[::1], Index)
def _deal(lengths: Indices, order: Indices, loads: Array, owners: Indices) -> None:
    """Give the n-th sequence of `order` to `owners[n]`, the group with the least work so far."""
    for n, b in enumerate(order):
        if lengths[order[0]] == lengths[order[-1]]:
            # Equal sequences stay beside their neighbours, so threads do not write to the same cache lines.
            owners[n] = n * len(loads) // len(order)
        else:
            owners[n] = n if n < len(loads) else loads.argmin()
            loads[owners[n]] += lengths[b] * (1 + STEP_COST * (n < len(loads)))


@kernel(Index, Index, Index, Flag, Starts, Index, Index)
def _fill(
    lengths: Indices, dealt: Indices, sizes: Indices, reverse: bool, starts: Indices, places: Indices, ends: Indices
) -> None:
    batch = len(dealt)
    row = 0
    for group, size in enumerate(sizes):
        members, dealt = dealt[:size], dealt[size:]
        for t in range(-1, starts.shape[1] - 1):
            starts[group, t + 1] = row
            for b in members:
                if t >= lengths[b]:
                    break
                places[row] = b if t < 0 else (lengths[b] - 1 - t if reverse else t) * batch + b
                ends[b] = row
                row += 1
