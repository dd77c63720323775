"""The time loop and BPTT: the same sums as `arch/backends/numpy/bptt.py`, arranged for the caches and for threads.

Only h U has to wait for the step before. The other products are taken over a chunk of many steps at once, while it
is still in the cache. Either each thread runs a group of sequences of its own, with no barrier, or there is one
group and a `team` of threads shares each product.
"""

from numba import types

from seqlab.arch.backends import Array, Indices
from seqlab.arch.backends.cpu.denormals import flush_denormals, restore_mode
from seqlab.arch.backends.cpu.elementwise import call_loop, operands, run_shared_loop
from seqlab.arch.backends.cpu.jit import LANES, Flag, Index, Int, Matrix, Stack, by_address, inline, kernel
from seqlab.arch.backends.cpu.matmul import multiply_columns, multiply_in_turn, multiply_shared
from seqlab.arch.backends.cpu.rows import add_row, copy_row, gather, scatter
from seqlab.arch.backends.cpu.schedule import Starts
from seqlab.arch.backends.cpu.threads import in_shares, share_of

type Arrays = tuple[Array, ...]

Weights = types.UniTuple(Matrix, 3)  # W, U, b
Partials = types.UniTuple(Stack, 3)  # the gradients of the groups after the first
# The same arguments for one group and for all. An absent y, dy or dx has no rows.
Forward = (Int, Weights, Matrix, Matrix, Matrix, Matrix, Matrix, Starts, Index, Index, types.UniTuple(Stack, 3))
Backward = (Int, Weights, Matrix, Matrix, Matrix, Matrix, Matrix, Flag, Matrix, Starts, Index, types.UniTuple(Stack, 8))


@inline
def _product(a: Array, b: Array, c: Array, add: bool, team: int) -> None:
    if team == 1:
        multiply_columns(a, b, c, add, False, 0, c.shape[1], c[:0])
    else:
        multiply_shared(a, b, c, add, team)


@inline
def _packed_product(a: Array, panels: Array, c: Array, add: bool, team: int, step: int, soon: Array) -> None:
    """One step's product with U. `soon` is the rows of the tape that the loop needs next."""
    if team == 1:
        multiply_columns(a, panels, c, add, True, 0, c.shape[1], soon)
    else:
        multiply_in_turn(a, panels, c, add, step, team)


@inline
def _cell(loop: int, table: int, rows: int, hidden: int, team: int) -> None:
    if team == 1:
        call_loop(loop, table, hidden, 0, rows, 0, hidden)
    else:
        run_shared_loop(loop, table, rows, hidden, team)


@kernel(*Forward, Int, Int)
def forward_group(
    advance: int, weights: Arrays, panels: Array, x: Array, state: Array, y: Array, tape: Array,
    all_starts: Indices, places: Indices, ends: Indices, scratch: Arrays, group: int, team: int,
) -> None:  # fmt: skip
    mode = flush_denormals()
    W, U, b = weights
    xs = scratch[0][group]
    from_input = scratch[1][group]
    from_state = scratch[2][group]
    starts = all_starts[group]
    hidden = len(U)
    gather(state, places[starts[0] : starts[1]], tape[starts[0] :])

    t = 1
    steps = len(starts) - 1  # step t has the rows from starts[t] to starts[t + 1]
    while t < steps and starts[t] < starts[-1]:
        first = starts[t]
        stop = t
        while stop < steps and starts[stop + 1] - first <= len(xs):
            stop += 1
        chunk = places[first : starts[stop]]
        gather(x, chunk, xs)
        _product(xs[: len(chunk)], W, from_input[: len(chunk)], False, team)

        for step in range(t, stop):
            rows = starts[step + 1] - starts[step]
            before = tape[starts[step - 1] :][:rows]
            now = tape[starts[step] :][:rows]
            if len(panels):
                soon = tape[starts[step + 1] :][:rows]
                _packed_product(before[:, :hidden], panels, from_state[:rows], False, team, step, soon)
            else:
                _product(before[:, :hidden], U, from_state[:rows], False, team)
            _cell(
                advance, operands((from_input[starts[step] - first :], from_state, b, before, now)), rows, hidden, team
            )
            if len(y):
                for row in range(rows):
                    copy_row(now[:, :hidden], row, y, places[starts[step] + row])
        t = stop

    for sequence in places[starts[0] : starts[1]]:
        copy_row(tape[:, : state.shape[1]], ends[sequence], state, sequence)
    restore_mode(mode)


@kernel(*Backward, Weights, Int, Int)
def backward_group(
    backpropagate: int, weights: Arrays, panels: Array, x: Array, dy: Array, d_state: Array, dx: Array, add_dx: bool,
    tape: Array, all_starts: Indices, places: Indices, scratch: Arrays, gradients: Arrays, group: int, team: int,
) -> None:  # fmt: skip
    mode = flush_denormals()
    (W, U, _), (dW, dU, db) = weights, gradients
    xs = scratch[0][group]
    hs = scratch[1][group]
    dz = scratch[2][group]
    d_output = scratch[3][group]
    carry = scratch[4][group]
    ones = scratch[5][0]
    dz_state = scratch[6][group]  # the columns of dz that U feeds
    dx_transposed = scratch[7][group]  # few features would leave most of each vector empty, so their dx is transposed
    starts = all_starts[group]
    hidden = len(U)
    members = places[starts[0] : starts[1]]
    gather(d_state, members, carry)  # a sequence's row is untouched until the loop reaches its last step
    if not len(dy):
        d_output = d_output[:1]
        for unit in range(hidden):
            d_output[0, unit] = 0

    stop = len(starts) - 1
    add = False
    while stop > 1 or not add:
        t = stop
        while t > 1 and starts[stop] - starts[t - 1] <= len(xs):
            t -= 1
        first = starts[t]
        for step in range(stop - 1, t - 1, -1):
            at, rows = starts[step] - first, starts[step + 1] - starts[step]
            before = tape[starts[step - 1] :][:rows]
            now = tape[starts[step] :][:rows]
            for row in range(rows):
                copy_row(before[:, :hidden], row, hs, at + row)
                if len(dy):
                    copy_row(dy, places[first + at + row], d_output, row)
            _cell(backpropagate, operands((now, before, carry, d_output, dz[at:], carry)), rows, hidden, team)
            if U.shape[1]:
                soon = tape[starts[max(step - 2, 0)] :][:rows]
                _packed_product(dz_state[at : at + rows], panels, carry[:rows, :hidden], True, team, step, soon)

        chunk = places[first : starts[stop]]
        rows = len(chunk)
        dz_input = dz[:rows, : W.shape[1]]
        gather(x, chunk, xs)
        _product(xs[:rows].T, dz_input, dW, add, team)
        _product(hs[:rows].T, dz_state[:rows], dU, add, team)
        _product(ones[:, :rows], dz[:rows], db, add, team)
        if len(dx) and len(dx_transposed) and rows >= LANES:
            _product(W, dz_input.T, dx_transposed[:, :rows], False, team)
            for row in range(rows):
                for feature in range(len(W)):
                    dx[chunk[row], feature] = dx_transposed[feature, row] + (dx[chunk[row], feature] if add_dx else 0)
        elif len(dx):
            _product(dz_input, W.T, xs[:rows], False, team)
            scatter(xs, chunk, dx, add_dx)
        stop = t
        add = True

    scatter(carry, members, d_state, False)
    restore_mode(mode)


_forward_group, _backward_group = by_address(forward_group), by_address(backward_group)


@in_shares
@kernel(*Forward, Int, Int)
def _forward_groups(
    advance: int, weights: Arrays, panels: Array, x: Array, state: Array, y: Array, tape: Array,
    starts: Indices, places: Indices, ends: Indices, scratch: Arrays, group: int, groups: int,
) -> None:  # fmt: skip
    _forward_group(advance, weights, panels, x, state, y, tape, starts, places, ends, scratch, group, 1)


@kernel(*Forward)
def forward_groups(
    advance: int, weights: Arrays, panels: Array, x: Array, state: Array, y: Array, tape: Array,
    starts: Indices, places: Indices, ends: Indices, scratch: Arrays,
) -> None:  # fmt: skip
    _forward_groups(advance, weights, panels, x, state, y, tape, starts, places, ends, scratch, len(starts))


@in_shares
@kernel(*Backward, Weights, Partials, Int, Int)
def _backward_groups(
    backpropagate: int, weights: Arrays, panels: Array, x: Array, dy: Array, d_state: Array, dx: Array, add_dx: bool,
    tape: Array, starts: Indices, places: Indices, scratch: Arrays, gradients: Arrays, partials: Arrays,
    group: int, groups: int,
) -> None:  # fmt: skip
    totals = gradients if group == 0 else (partials[0][group - 1], partials[1][group - 1], partials[2][group - 1])
    _backward_group(
        backpropagate, weights, panels, x, dy, d_state, dx, add_dx, tape, starts, places, scratch, totals, group, 1
    )


@in_shares
@kernel(Weights, Partials, Int, Int)
def _add_partials(gradients: Arrays, partials: Arrays, share: int, shares: int) -> None:
    for which, total in enumerate(gradients):
        start, stop = share_of(len(total), 1, share, shares)
        for row in range(start, stop):
            for group in range(len(partials[which])):
                add_row(partials[which][group], row, total, row, 1.0)


@kernel(*Backward, Weights, Partials)
def backward_groups(
    backpropagate: int, weights: Arrays, panels: Array, x: Array, dy: Array, d_state: Array, dx: Array, add_dx: bool,
    tape: Array, starts: Indices, places: Indices, scratch: Arrays, gradients: Arrays, partials: Arrays,
) -> None:  # fmt: skip
    """The first group writes `gradients`; the others write `partials`, which are then added in a fixed order."""
    groups = len(starts)
    _backward_groups(
        backpropagate,
        weights,
        panels,
        x,
        dy,
        d_state,
        dx,
        add_dx,
        tape,
        starts,
        places,
        scratch,
        gradients,
        partials,
        groups,
    )
    _add_partials(gradients, partials, groups)
