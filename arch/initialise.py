"""Initial weights. They move the memory horizon as much as the architecture does."""

import numpy as np

from seqlab.arch.backends import Array, CellWeights
from seqlab.arch.cells import Cell
from seqlab.arch.checks import known
from seqlab.arch.parameters import Parameter

INITS = {
    "uniform": "everything uniform in ±1/√hidden, as in PyTorch",
    "orthogonal": "each gate's recurrent matrix orthogonal, so that it neither shrinks nor grows a gradient",
    "identity": "each gate's recurrent matrix the identity (Le, Jaitly and Hinton, 2015)",
    "forget-bias": "the forget gate's bias 1 (Gers et al., 2000)",
    "chrono": "forget gates set to remember for up to the whole sequence, whose length they are told "
    "(Tallec and Ollivier, 2018)",
}
LONGEST_MEMORY_FIRST = ("chrono", "identity", "orthogonal")  # by how far they carry a gradient


def inits_for(cell: Cell | None) -> tuple[str, ...]:
    """The initialisations that mean something for a cell, or for a feed-forward layer."""
    if cell is None:
        return ("uniform", "orthogonal")
    return ("uniform", "orthogonal", "identity", *(("forget-bias", "chrono") if cell.forget_gate else ()))


def check_init(init: str, cell: Cell | None) -> None:
    if known(init, INITS, "initialisation") not in inits_for(cell):
        raise ValueError(f"{init} initialisation does not apply to this architecture; use {', '.join(inits_for(cell))}")


def uniform(rng: np.random.Generator, shape: tuple[int, ...], fan: int) -> Array:
    return rng.uniform(-1, 1, shape) / np.sqrt(fan)


def orthogonal(rng: np.random.Generator, rows: int, columns: int) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))  # without this, QR's sign convention biases the draw
    return q if rows >= columns else q.T


def bias_parameter(cell: Cell, hidden: int) -> Parameter:
    """A cell's biases and unit weights, with their limits."""
    b = Parameter(1, len(cell.biased) * hidden, is_bias=True)
    for name, (low, high) in cell.limits.items():
        start = cell.biased.index(name) * hidden
        b.limits.append((slice(start, start + hidden), low, high))
    return b


def initialise_cell(cell: Cell, weights: CellWeights, rng: np.random.Generator, init: str, horizon: int | None) -> None:
    """`horizon` is the longest lag that chrono initialisation prepares for."""
    check_init(init, cell)
    _, U, b = weights
    hidden = len(U)
    for array in weights:
        array[...] = uniform(rng, array.shape, hidden)
    if init != "uniform":
        b[:, : len(cell.gates) * hidden] = 0
    bias = dict(zip(cell.biased, b.reshape(-1, hidden)))
    for name, (low, high) in cell.initial.items():
        bias[name][:] = rng.uniform(low, high, hidden)
    for name, (low, high) in cell.limits.items():
        bias[name][:] = bias[name].clip(low, high)
    if init in ("orthogonal", "identity"):
        for at in range(0, U.shape[1], hidden):
            U[:, at : at + hidden] = orthogonal(rng, hidden, hidden) if init == "orthogonal" else np.eye(hidden)
    elif init == "forget-bias" and cell.forget_gate:
        bias[cell.forget_gate][:] = 1
    elif init == "chrono" and cell.forget_gate:
        if horizon is None:
            raise ValueError("chrono initialisation needs a horizon: the longest lag to prepare for")
        # A gate with bias log T is open by T / (T + 1), so it forgets over about T steps.
        bias[cell.forget_gate][:] = np.log(rng.uniform(1, max(horizon - 1, 1), hidden))
        if cell.write_gate:
            bias[cell.write_gate][:] = -bias[cell.forget_gate]
