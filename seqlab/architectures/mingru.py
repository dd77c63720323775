"""minGRU. Its equations are in `arch/cells/mingru.py`."""

from seqlab.arch.cells.mingru import MinGRUCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class MinGRU(RecurrentArchitecture):
    name = "mingru"
    label = "minGRU"
    summary = "minimal GRU, whose gate reads only the input"

    def cell(self) -> MinGRUCell:
        return MinGRUCell()
