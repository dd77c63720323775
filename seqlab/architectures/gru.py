"""GRU. Its equations are in `arch/cells/gru.py`."""

from seqlab.arch.cells.gru import GRUCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class GRU(RecurrentArchitecture):
    name = "gru"
    label = "GRU"
    summary = "gated recurrent unit"

    def cell(self) -> GRUCell:
        return GRUCell()
