"""Three tasks that write a string of bits again (Delétang et al., 2023). A stack is enough for the first alone.

reverse-string   1 1 0 1 0  →  0 1 0 1 1          0 1  →  1 0
duplicate        1 1 0      →  1 1 0 1 1 0        0 1  →  0 1 0 1
odds-first       1 1 0 1 0  →  1 0 0 1 1          0 1  →  0 1
"""

from abc import abstractmethod

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.synthetic.longer import ChomskyTask


class Rewriting(ChomskyTask):
    vocabulary = 3
    outputs = 2
    baseline = 1 / 2

    @abstractmethod
    def rewrite(self, bits: Array) -> Array: ...

    def answer_steps(self, length: int) -> int:
        return len(self.rewrite(np.empty(length)))

    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        bits = rng.integers(0, 2, (length, batch_size))
        return bits, self.rewrite(bits)


class ReverseString(Rewriting):
    name, summary = "reverse-string", "give the bits backwards"

    def rewrite(self, bits: Array) -> Array:
        return bits[::-1]


class Duplicate(Rewriting):
    name, summary = "duplicate", "give the bits twice"

    def rewrite(self, bits: Array) -> Array:
        return np.concatenate([bits, bits])


class OddsFirst(Rewriting):
    name = "odds-first"
    summary = "give the first, third, fifth bit and so on, and then the others"

    def rewrite(self, bits: Array) -> Array:
        return np.concatenate([bits[::2], bits[1::2]])
