"""One direction's weights under PyTorch's names and shapes.

PyTorch gives a gate that reads both x and h two biases, which only ever act as their sum. We learn the sum, and
remember how it was divided so that loaded weights come back as they were.
"""

from collections.abc import Mapping

import numpy as np

from seqlab.arch.backends import Array, CellWeights
from seqlab.arch.bodies.directions import BIAS, Direction


class TorchNames:
    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.sources = {f"{name}_{direction.name}": source for name, source in direction.torch_sources().items()}
        self.shapes = {name: array.shape for name, array in self.gradients().items()}
        self.shares = {
            name: np.zeros_like(direction.weights.bias[0, at]) for name, (n, at) in self.sources.items() if n == BIAS
        }

    def _pick(self, arrays: CellWeights) -> dict[str, Array]:
        return {name: arrays[n][0, at] if n == BIAS else arrays[n].T[at] for name, (n, at) in self.sources.items()}

    def _loaded_bias(self) -> Array:
        total = np.zeros_like(self.direction.weights.bias)
        for name, share in self.shares.items():
            total[0, self.sources[name][1]] += share
        return total

    def gradients(self) -> dict[str, Array]:
        return self._pick(self.direction.gradients)

    def weights(self) -> dict[str, Array]:
        named = self._pick(self.direction.weights)
        learnt = (self.direction.weights.bias - self._loaded_bias())[0]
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
