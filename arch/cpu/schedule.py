"""The order in which the time loop visits tokens. Padding is not in it, so it costs nothing and reaches nothing.

Sequences are dealt, longest first, into groups that threads run independently. A group's rows of the tape are its
initial states, then step 0 of its sequences, then step 1 of those still going, and so on.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from seqlab.arch.backend import Indices
from seqlab.arch.cpu.jit import Flag, Index, Int, kernel

Starts = types.Array(types.intp, 2, "A")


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
    _fill(lengths, np.argsort(-lengths, kind="stable"), groups, reverse, *schedule)
    return schedule


@kernel(Index, Index, Int, Flag, Starts, Index, Index)
def _fill(
    lengths: Indices, order: Indices, groups: int, reverse: bool, starts: Indices, places: Indices, ends: Indices
) -> None:
    batch, row = len(order), 0
    for group in range(groups):
        # Equal sequences stay beside their neighbours, so threads do not write to the same cache lines.
        if lengths[order[0]] == lengths[order[-1]]:
            members = order[batch * group // groups : batch * (group + 1) // groups]
        else:
            members = order[group::groups]
        for t in range(-1, starts.shape[1] - 1):
            starts[group, t + 1] = row
            for b in members:
                if t >= lengths[b]:
                    break
                places[row] = b if t < 0 else (lengths[b] - 1 - t if reverse else t) * batch + b
                ends[b] = row
                row += 1
