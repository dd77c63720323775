"""Initial weights. They move the memory horizon as much as the architecture does."""

import numpy as np

from seqlab.arch.backends import Array, CellWeights
from seqlab.arch.cells import Cell, Named
from seqlab.arch.cells.cell import Start
from seqlab.arch.checks import known
from seqlab.arch.compiler.matrix_equations import MatrixEquations, has_keys, has_values
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.parameters import Parameter
from seqlab.errors import InputError

INITS = {
    "uniform": "everything uniform in ±1/√hidden, as in PyTorch",
    "orthogonal": "each gate's recurrent matrix orthogonal, so that it neither shrinks nor grows a gradient",
    "identity": "each gate's recurrent matrix the identity (Le, Jaitly and Hinton, 2015)",
    "forget-bias": "the forget gate's bias 1 (Gers et al., 2000)",
    "chrono": "forget gates set to remember for up to the whole sequence, whose length they are told "
    "(Tallec and Ollivier, 2018)",
}
LONGEST_MEMORY_FIRST = ("chrono", "identity", "orthogonal")  # by how far they carry a gradient


def inits_for(cell: Cell | MatrixEquations | None) -> tuple[str, ...]:
    """The initialisations that mean something for a cell, or for a feed-forward layer."""
    if cell is None:
        return ("uniform", "orthogonal")
    if isinstance(cell, MatrixEquations):
        return ("uniform", "orthogonal", *(("chrono",) if cell.chrono else ()))
    return ("uniform", "orthogonal", "identity", *(("forget-bias", "chrono") if cell.forget_gate else ()))


def check_init(init: str, cell: Cell | MatrixEquations | None) -> None:
    if known(init, INITS, "initialisation") not in inits_for(cell):
        raise InputError(f"{init} initialisation does not apply to this architecture; use {', '.join(inits_for(cell))}")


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


def _draw(rng: np.random.Generator, name: str, start: Start, index: Array, **more: Array) -> Array:
    if not callable(start):
        return rng.uniform(*start, index.shape)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(start(Named(uniform=rng.random(index.shape), index=index, **more)), index.shape)
    if not np.isfinite(values).all():
        raise InputError(f"the initial value of {name} is not finite")
    return values


def _lags(rng: np.random.Generator, horizon: int | None, count: int) -> Array:
    if horizon is None:
        raise InputError("chrono initialisation needs a horizon: the longest lag to prepare for")
    return rng.uniform(1, max(horizon - 1, 1), count)


def matrix_cell_values(
    equations: MatrixEquations, sizes: Sizes, rng: np.random.Generator, init: str, horizon: int | None
) -> dict[str, Array]:
    """Each gate's bias and each weight, flat. An index counts along the keys, or else the values, or else the heads."""
    values = {}
    for name, kind in (*equations.gates, *equations.weights):
        axis = 1 if has_keys(kind) else 2 if has_values(kind) else 0
        index = 1 + np.indices(sizes.shape(kind))[axis].ravel()
        values[name] = _draw(rng, name, equations.initial.get(name, (0.0, 0.0)), index)
        if init == "chrono" and name in equations.chrono:
            values[name] = _draw(rng, name, equations.chrono[name], index, lag=_lags(rng, horizon, len(index)))
    return values


def initialise_cell(cell: Cell, weights: CellWeights, rng: np.random.Generator, init: str, horizon: int | None) -> None:
    """`horizon` is the longest lag that chrono initialisation prepares for."""
    check_init(init, cell)
    _, U, b, V = weights
    hidden = len(U)
    for array in weights:
        array[...] = uniform(rng, array.shape, hidden)
    if init != "uniform":
        b[:, : len(cell.gates) * hidden] = 0
    bias = dict(zip(cell.biased, b.reshape(-1, hidden)))
    for name, start in cell.initial.items():
        bias[name][:] = _draw(rng, name, start, np.arange(1, hidden + 1))
    for name, (low, high) in cell.limits.items():
        bias[name][:] = bias[name].clip(low, high)
    if init in ("orthogonal", "identity"):
        for at in range(0, U.shape[1], hidden):
            U[:, at : at + hidden] = orthogonal(rng, hidden, hidden) if init == "orthogonal" else np.eye(hidden)
        if U.size:
            V *= 0.1  # so that at first U alone carries the state
    elif init == "forget-bias" and cell.forget_gate:
        bias[cell.forget_gate][:] = 1
    elif init == "chrono" and cell.forget_gate:
        # A gate with bias log T is open by T / (T + 1), so it forgets over about T steps.
        bias[cell.forget_gate][:] = np.log(_lags(rng, horizon, hidden))
        if cell.write_gate:
            bias[cell.write_gate][:] = -bias[cell.forget_gate]
