"""Three tasks that a finite automaton solves (Delétang et al., 2023).

parity-check   1 0 1 1  →  1          0 1 1 0    →  0
cycle          + + 0 −  →  1          − − − 0    →  2
modular        3 + 4 × 2  →  1        1 − 2 − 3  →  1
"""

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.synthetic.longer import ChomskyTask

RING = MODULUS = 5
PLUS, MINUS, TIMES = range(MODULUS, MODULUS + 3)


class ParityCheck(ChomskyTask):
    name = "parity-check"
    summary = "say whether the number of ones is odd, on longer inputs than in training"
    vocabulary = 3
    outputs = 2
    baseline = 1 / 2

    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        bits = rng.integers(0, 2, (length, batch_size))
        return bits, bits.sum(axis=0, keepdims=True) % 2


class Cycle(ChomskyTask):
    name, summary = "cycle", "find the place on a ring of 5 after steps of −1, 0 and 1"
    vocabulary = 4
    outputs = RING
    baseline = 1 / RING

    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        moves = rng.integers(0, 3, (length, batch_size))
        return moves, (moves - 1).sum(axis=0, keepdims=True) % RING


class Modular(ChomskyTask):
    name, summary = "modular", "work out digits joined by +, − and ×, modulo 5"
    vocabulary = TIMES + 2
    outputs = MODULUS
    baseline = 1 / MODULUS

    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        inputs = rng.integers(0, MODULUS, (length - 1 + length % 2, batch_size))  # it ends in a digit
        inputs[1::2] = rng.integers(PLUS, TIMES + 1, inputs[1::2].shape)
        total = np.zeros(batch_size, int)
        term = inputs[0]
        for operator, digit in zip(inputs[1::2], inputs[2::2]):
            total += term * (operator != TIMES)
            term = digit * np.where(operator == TIMES, term, np.where(operator == MINUS, -1, 1)) % MODULUS
        return inputs, (total + term)[None] % MODULUS
