"""One direction's weights under PyTorch's names and shapes.

PyTorch gives a gate that reads both x and h two biases, which only ever act as their sum. We learn the sum, and
remember how it was divided so that loaded weights come back as they were.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from seqlab.arch.backends import Array, CellWeights
from seqlab.arch.bodies.stack import Direction
from seqlab.arch.cells import Cell


class TorchNames:
    def __init__(self, cell: Cell, direction: Direction) -> None:
        self.direction = direction
        hidden = direction.U.shape[0]

        def columns(theirs: Sequence[str], ours: Sequence[str]) -> Array:
            return np.array([ours.index(gate) * hidden + unit for gate in theirs for unit in range(hidden)], np.intp)

        # Each of their arrays, as (which of W, U and b it comes from, which columns).
        sources = {
            "weight_ih": (0, columns(cell.input_gates, cell.reading_input)),
            "weight_hh": (1, columns(cell.state_gates, cell.reading_state)),
            "bias_ih": (2, columns(cell.input_gates, cell.biased)),
            "bias_hh": (2, columns(cell.state_gates, cell.biased)),
            **{f"weight_{name}": (2, columns([name], cell.biased)) for name in cell.unit_weights},
        }
        self.sources = {f"{name}_{direction.name}": source for name, source in sources.items()}
        self.shapes = {name: array.shape for name, array in self.gradients().items()}
        self.shares = {
            name: np.zeros_like(direction.b.value[0, at]) for name, (n, at) in self.sources.items() if n == 2
        }

    def _pick(self, arrays: CellWeights) -> dict[str, Array]:
        return {name: arrays[n][0, at] if n == 2 else arrays[n].T[at] for name, (n, at) in self.sources.items()}

    def _loaded_bias(self) -> Array:
        total = np.zeros_like(self.direction.b.value)
        for name, share in self.shares.items():
            total[0, self.sources[name][1]] += share
        return total

    def gradients(self) -> dict[str, Array]:
        return self._pick(self.direction.gradients)

    def weights(self) -> dict[str, Array]:
        named = self._pick(self.direction.weights)
        learnt = (self.direction.b.value - self._loaded_bias())[0]
        for name, share in self.shares.items():
            at = self.sources[name][1]
            named[name] = share + learnt[at]
            learnt[at] = 0  # the first of a gate's biases takes all that was learnt since loading
        return named

    def load(self, named: Mapping[str, Array]) -> None:
        weights = self.direction.weights
        for name, (n, at) in self.sources.items():
            if name in self.shares:
                self.shares[name][...] = named[name]
            else:
                weights[n].T[at] = named[name]
        weights.bias[...] = self._loaded_bias()
