"""Selective copy (Gu and Dao, 2023): the symbols are scattered, so counting steps will not do. With 3, at lag 4:

input   - 5 - 1 7 - go - - -        input   2 - - - 2 0 go - - -
answer                 5 1 7        answer                 2 2 0
"""

import numpy as np

from seqlab.datasets.metrics import Array
from seqlab.datasets.synthetic.copying import Copy


class SelectiveCopy(Copy):
    name = "selective-copy"
    summary = "repeat, in order, the symbols scattered among blanks"

    def places(self, rng: np.random.Generator, batch_size: int) -> Array:
        draws = rng.random((self.length - 1 + self.symbols, batch_size))
        return np.sort(draws.argpartition(self.symbols - 1, axis=0)[: self.symbols], axis=0)
