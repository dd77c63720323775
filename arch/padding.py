"""Which rows of a batch hold real tokens. Step t of sequence b is row t × batch + b."""

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, Indices


def real_steps(lengths: Indices, steps: int) -> Array:
    """(time, batch): True where there is a token."""
    return np.arange(steps)[:, None] < lengths


class Reordering:
    """The real rows in the order that a time loop reads them, with zeros in place of the padding."""

    def __init__(self, backend: Backend, steps: int, batch: int, lengths: Indices | None, reverse: bool) -> None:
        self.backend = backend
        self.unchanged = lengths is None and not reverse
        if not self.unchanged:
            lengths = np.full(batch, steps) if lengths is None else lengths
            step, sequence = np.nonzero(real_steps(lengths, steps))
            self.places = step * batch + sequence
            self.rows = (lengths[sequence] - 1 - step) * batch + sequence if reverse else self.places

    def _move(self, source: Array, rows: Indices, places: Indices, target: Array, buffers: Buffers) -> None:
        if len(rows):
            self.backend.gather(source, rows, moving := buffers.get("moving", len(rows), source.shape[1]))
            self.backend.scatter_add(moving, places, target)

    def read(self, source: Array, buffers: Buffers, name: str) -> Array:
        if self.unchanged:
            return source
        target = buffers.zeros(name, *source.shape)
        self._move(source, self.rows, self.places, target, buffers)
        return target

    def write(self, source: Array, target: Array, buffers: Buffers, add: bool = False) -> None:
        """The other way. The padding of `target` becomes 0, or with `add` stays as it is."""
        if self.unchanged:
            self.backend.put(source, target)
            return
        if not add:
            self.backend.clear(target)
        self._move(source, self.places, self.rows, target, buffers)
