"""The time loop and backpropagation through time (BPTT), for any cell, as a textbook writes them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqlab.arch.backends import Array, CellWeights, Indices
from seqlab.arch.cells.cell import Cell, Parts


class Step(NamedTuple):
    """What one step leaves behind for the way back."""

    rows: Indices  # its rows of x and y
    live: Indices  # the sequences that have a real token at this step
    before: Array  # their states before it
    now: Array  # the values that the cell kept, new states first


class ReferenceRecurrence:
    def __init__(self, cell: Cell, reverse: bool) -> None:
        self.cell, self.reverse = cell, reverse

    def __reduce__(self) -> tuple[type, tuple[Cell, bool]]:
        return ReferenceRecurrence, (self.cell, self.reverse)  # a copy leaves the last inputs behind

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        W, U, b, _ = weights
        batch, hidden = len(state), len(U)
        steps = len(x) // batch
        self.weights = weights
        self.x = x
        self.tape = []

        for t in reversed(range(steps)) if self.reverse else range(steps):
            # Only real tokens take part, so padding can reach nothing.
            live = np.arange(batch) if lengths is None else np.flatnonzero(t < lengths)
            rows = t * batch + live
            before = state[live]
            h = before[:, :hidden]
            (now,) = on_parts(self.cell.advance, hidden, x[rows] @ W, h @ U, b, before)
            state[live] = now[:, : state.shape[1]]
            if y is not None:
                y[rows] = now[:, :hidden]
            self.tape.append(Step(rows, live, before, now))

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        W, U, _, _ = self.weights
        dW, dU, db, _ = gradients
        dW[...] = dU[...] = db[...] = 0
        hidden = len(U)
        gates_end = len(self.cell.gates) * hidden

        for rows, live, before, now in reversed(self.tape):
            d_output = np.zeros((len(rows), hidden)) if dy is None else dy[rows]
            dz, d_before = on_parts(self.cell.backpropagate, hidden, now, before, d_state[live], d_output)
            dz_input, dz_state = dz[:, : W.shape[1]], dz[:, gates_end - U.shape[1] : gates_end]

            # Every step used the same weights, so their gradients add up over time.
            dW += self.x[rows].T @ dz_input
            dU += before[:, :hidden].T @ dz_state
            db += dz.sum(axis=0)

            # This product, once a step, is what makes gradients vanish or explode.
            d_before[:, :hidden] += dz_state @ U.T
            d_state[live] = d_before
            if dx is not None:
                dx[rows] = dz_input @ W.T + (dx[rows] if self.reverse else 0)


def on_parts(equations: Callable[..., list[Parts]], width: int, *blocks: Array) -> list[Array]:
    """Call a cell with each block cut into its parts (gates or states), and join the parts that it returns."""
    shape = (max(map(len, blocks)) if len(blocks[0]) else 0, width)
    cut = [[block[:, at : at + width] for at in range(0, block.shape[1], width)] for block in blocks]
    return [np.hstack([np.broadcast_to(part, shape) for part in parts]) for parts in equations(*cut)]
