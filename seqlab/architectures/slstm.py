"""sLSTM. Its equations are in `arch/cells/slstm.py`."""

from seqlab.arch.cells.slstm import SLSTMCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class SLSTM(RecurrentArchitecture):
    name = "slstm"
    label = "sLSTM"
    summary = "the xLSTM's scalar cell, with an exponential input gate"

    def cell(self) -> SLSTMCell:
        return SLSTMCell()
