"""What a body worked out on its way, for one sequence that it has just read on the numpy back end."""

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.backends.numpy.bptt import ReferenceRecurrence
from seqlab.arch.bodies.recurrent import RecurrentBody
from seqlab.arch.bodies.transformer import TransformerBody
from seqlab.arch.cells.traced import TracedCell

MOST_ATTENTION_STEPS = 256  # shown; the weights grow with the square


def cell_values(body: RecurrentBody) -> dict[str, Array]:
    """The top layer's states and gates, each (time, units), with the two directions side by side."""
    cell, sides = body.stack.cell, []
    for direction in body.stack.layers[-1]:
        assert isinstance(direction.recurrence, ReferenceRecurrence)
        steps = sorted(direction.recurrence.tape, key=lambda step: step.rows[0])
        sides.append(np.split(np.vstack([step.now for step in steps]), len(cell.kept), axis=1))
    names = _readable_names(cell) if isinstance(cell, TracedCell) else {name: name for name in cell.kept}
    return {names[name]: np.hstack(parts) for name, *parts in zip(cell.kept, *sides) if name in names}


def _readable_names(cell: TracedCell) -> dict[str, str]:
    """A derived cell's kept values have only numbers; each is named after its function and the gates that feed it."""
    lines, feeds = cell.equations.forward.lines, list[set[str]]()
    for operation, *operands in lines:
        own = {str(operands[0])[2:]} if operation == "input" and str(operands[0]).startswith("z.") else set()
        feeds.append(own.union(*(feeds[at] for at in operands if isinstance(at, int))) - set(cell.unit_weights))
    names: dict[str, str] = {}
    for name, at in cell.equations.forward.results:
        if not name.startswith("_"):
            names[name] = name
        elif isinstance(at, int) and lines[at][0] != "input":
            label = f"{lines[at][0]}({', '.join(sorted(feeds[at]))})"
            names[name] = label + "'" * sum(known.rstrip("'") == label for known in names.values())
    return names


def attention_weights(body: TransformerBody) -> dict[str, Array]:
    """Each layer's (queries, keys), as the mean over its heads."""
    steps, found = body.layout.steps, {}
    for depth, block in enumerate(body.blocks if steps <= MOST_ATTENTION_STEPS else (), 1):
        weights = np.zeros((body.heads, steps, body.remembered + steps))
        for (heads, queries), (_, keys), p in block.attention.attention.blocks():
            weights[heads, queries, keys] = p
        found[f"layer {depth}"] = weights.mean(axis=0)[:, body.remembered :]
    return found
