"""What a body worked out on its way, for one sequence that it has just read on the numpy back end."""

from collections import defaultdict

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.backends.numpy.bptt import ReferenceRecurrence
from seqlab.arch.backends.numpy.scan import ReferenceScan
from seqlab.arch.backends.staged import StagedRecurrence
from seqlab.arch.bodies.body import Body
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.bodies.residual import ResidualBody
from seqlab.arch.cells import Cell
from seqlab.arch.cells.matrix import MATRIX
from seqlab.arch.compiler.terms import FUNCTIONS
from seqlab.arch.compiler.traced import TracedCell
from seqlab.arch.mixers.attention import SelfAttention
from seqlab.arch.mixers.matrix import MatrixMixer

MOST_ATTENTION_STEPS = 256  # shown; the weights grow with the square


def cell_values(body: RecurrentBody) -> dict[str, Array]:
    """The top layer's states and gates, each (time, units), with the two directions side by side."""
    cell = body.stack.cell
    sides = []
    assert isinstance(cell, Cell)
    for direction in body.stack.layers[-1]:
        if isinstance(recurrence := direction.recurrence, StagedRecurrence):
            kept = recurrence.tape[1:, 0][:: -1 if recurrence.reverse else 1]
        else:
            assert isinstance(recurrence, ReferenceRecurrence)
            kept = np.vstack([step.now for step in sorted(recurrence.tape, key=lambda step: step.rows[0])])
        sides.append(np.split(kept.copy(), len(cell.kept), axis=1))
    names = _readable_names(cell) if isinstance(cell, TracedCell) else {name: name for name in cell.kept}
    return {names[name]: np.hstack(parts) for name, *parts in zip(cell.kept, *sides) if name in names}


def meanings(body: Body) -> dict[str, str]:
    """The words for the letters of its equations."""
    words = (
        {"h": "output", "n": "normaliser", "m": "stabiliser"}
        if isinstance(body, ResidualBody)
        else {"h": "hidden state"}
    )
    if isinstance(body, RecurrentBody) and isinstance(cell := body.stack.cell, Cell):
        named = ((cell.forget_gate, "forget gate"), (cell.write_gate, "input gate"))
        words |= {f"sigmoid({gate})": meaning for gate, meaning in named if gate} | dict(cell.meanings)
    return words


def _readable_names(cell: TracedCell) -> dict[str, str]:
    """A derived cell's kept values have only numbers; each is named after its function and the gates that feed it."""
    lines = cell.equations.forward.lines
    feeds = list[set[str]]()
    for operation, *operands in lines:
        gates_read = {str(operands[0])[2:]} if operation == "input" and str(operands[0]).startswith("z.") else set()
        gates_read -= set(cell.reduction_names)
        feeds.append(gates_read.union(*(feeds[at] for at in operands if isinstance(at, int))) - set(cell.unit_weights))
    names: dict[str, str] = {}
    for name, at in cell.equations.forward.results:
        if not name.startswith("_"):
            names[name] = name
        elif isinstance(at, int) and lines[at][0] in FUNCTIONS:
            label = f"{lines[at][0]}({', '.join(sorted(feeds[at]))})"
            names[name] = label + "'" * sum(known.rstrip("'") == label for known in names.values())
    return names


def matrix_values(body: ResidualBody) -> dict[str, Array]:
    """Of the last block with a matrix cell: its output and states, each (time, units).

    A matrix is shown by the length of each key's row, with the heads side by side.
    """
    mixers = [mixing.mixer for mixing in body.mixings if isinstance(mixing.mixer, MatrixMixer)]
    if not mixers:
        return {}
    scan = mixers[-1].scan
    shown = defaultdict[str, list[Array]](list)
    assert isinstance(scan, ReferenceScan)
    kinds = dict(scan.equations.states)
    for step in scan.steps(range(body.layout.steps), np.zeros_like(scan.segments[0][1])):
        for name, line in scan.equations.step.results:
            value = step.values[int(line)]
            if kinds.get(name) == MATRIX:
                name = f"{name}, the length of each row"
                value = np.linalg.norm(value, axis=-1)
            shown[name].append(value.ravel())
    return {name: np.array(rows) for name, rows in shown.items()}


def attention_weights(body: ResidualBody) -> dict[str, Array]:
    """Each layer's (queries, keys), as the mean over its heads."""
    steps = body.layout.steps
    found = {}
    for depth, mixing in enumerate(body.mixings, 1):
        if isinstance(mixer := mixing.mixer, SelfAttention) and 1 < steps <= MOST_ATTENTION_STEPS:
            weights = np.zeros((mixer.design.heads, steps, mixer.remembered + steps))
            for (heads, queries), (_, keys), p in mixer.attention.blocks():
                weights[heads, queries, keys] = p
            found[f"layer {depth}"] = weights.mean(axis=0)[:, mixer.remembered :]
    return found
