"""Stack manipulation (Delétang et al., 2023): a stack from the bottom up, then actions. Give the stack, top first.

input   0 1 1  pop push-0        input   1  pop pop push-1
answer  0 1 0 end                answer  1 end
"""

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.synthetic.longer import UNSCORED, ChomskyTask

POP, PUSH_0, PUSH_1, END = 2, 3, 4, 2


class Stack(ChomskyTask):
    name, summary = "stack", "give a binary stack after pushes and pops"
    vocabulary = 6
    outputs = 3
    baseline = 1 / 2

    def answer_steps(self, length: int) -> int:
        return length + 1

    def draw(self, rng: np.random.Generator, length: int, batch_size: int) -> tuple[Array, Array]:
        given = np.arange(length)[:, None] < rng.integers(1, max(length, 2), batch_size)
        inputs = np.where(given, rng.integers(0, 2, given.shape), rng.integers(POP, PUSH_1 + 1, given.shape))
        stacks = np.zeros((length + 1, batch_size), int)
        height = np.zeros(batch_size, int)
        sequences = np.arange(batch_size)
        for token in inputs:
            stacks[height, sequences] = token % PUSH_0  # above the top, where a pop leaves it unread
            height = np.where(token == POP, np.maximum(height - 1, 0), height + 1)
        places = height - 1 - np.arange(length + 1)[:, None]
        return inputs, np.where(places >= 0, stacks[places, sequences], np.where(places == -1, END, UNSCORED))
