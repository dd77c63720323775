"""One step of one hidden unit of one sequence, forwards and backwards. Both kinds of time loop are built on these.

`tape` has a row for each token: the values that the cell kept, then the states from before the step.
"""

from functools import cache
from typing import Any, NamedTuple

from seqlab.arch.backends.cuda.kernel import device_function
from seqlab.arch.backends.cuda.tracing import trace
from seqlab.arch.cells import Cell


class Units(NamedTuple):
    advance: Any  # (x W, h U, b, states) → (states, tape)
    backpropagate: Any  # (tape, d states, d y, d h through U) → (d z, the part of d z that U feeds, d states)
    source: str
    inputs: int  # how many gates read x,
    gates: int  # how many read h,
    biases: int
    states: int
    taped: int  # and how many values a unit has on the tape


@cache
def units(cell: Cell) -> Units:
    states, kept, gates = len(cell.states), len(cell.kept), len(cell.reading_state)

    def advance(from_input: Any, from_state: Any, bias: Any, before: Any) -> Any:
        (now,) = cell.advance(from_input, from_state, bias, before)
        return now[:states], [*now, *before]

    def backpropagate(tape: Any, d_now: Any, d_output: Any, through_U: Any) -> Any:
        dz, d_before = cell.backpropagate(tape[:kept], tape[kept:], [d_now[0] + through_U[0], *d_now[1:]], d_output)
        return dz, dz[len(cell.gates) - gates : len(cell.gates)], d_before

    sizes = len(cell.reading_input), gates, len(cell.biased), states
    forwards = trace(advance, sizes)
    backwards = trace(backpropagate, (kept + states, states, 1, 1))
    return Units(
        advance=forwards.function,
        backpropagate=backwards.function,
        source=forwards.source + backwards.source,
        inputs=len(cell.reading_input),
        gates=gates,
        biases=len(cell.biased),
        states=states,
        taped=kept + states,
    )


@device_function
def token_row(step: int, length: int, reverse: int, batch: int, sequence: int) -> int:
    """The row of the token that a sequence reads at this step. In reverse, it starts from its own last token."""
    return (length - 1 - step if reverse else step) * batch + sequence
