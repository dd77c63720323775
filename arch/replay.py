"""A small forward pass, again and again on one shape. At a step a call, planning it would take longer than doing it."""

from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.bodies.stack import RecurrentStack

MOST_OUTPUTS = 20_000  # beyond so many, copying them out costs more than is saved


class Replay:
    def __init__(self, stack: RecurrentStack, steps: int, batch: int) -> None:
        zeros = stack.backend.zeros
        hidden = stack.hidden_size
        rows = steps * batch
        self.x = zeros(steps, batch, stack.input_size)
        self.y = zeros(steps, batch, stack.output_size)
        self.joined = zeros(*stack.state_shape(batch))
        self.states = [self.joined[..., at : at + hidden] for at in range(0, self.joined.shape[2], hidden)]
        x = self.x.reshape(rows, -1)
        y = self.y.reshape(rows, -1)
        self.recording = stack.backend.record(lambda: stack.forward(x, None, self.joined, y))

    def take(self, x: Any, state: Any) -> bool:
        """Copy the arguments in. False if they are anything but float arrays of the very same shapes."""
        if state is None:
            self.joined.fill(0)
        elif len(self.states) == 1:
            return _copy(state, self.joined) and _copy(x, self.x)
        elif type(state) is not tuple or len(state) != len(self.states) or not all(map(_copy, state, self.states)):
            return False
        return _copy(x, self.x)

    def run(self) -> tuple[Array, Any]:
        self.recording.run()
        return self.y.copy(), self.joined.copy() if len(self.states) == 1 else tuple(map(np.ndarray.copy, self.states))


def _copy(given: Any, room: Array) -> bool:
    if type(given) is not np.ndarray or given.shape != room.shape or given.dtype.kind != "f":
        return False
    room[...] = given
    return True
