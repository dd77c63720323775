"""IndRNN. Its equations are in `arch/cells/indrnn.py`."""

from seqlab.arch.cells.indrnn import IndRNNCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class IndRNN(RecurrentArchitecture):
    name = "indrnn"
    label = "IndRNN"
    summary = "independently recurrent network: each unit feeds back only to itself"
    suggested = {
        "memory": {"layers": 2},  # units of one layer never meet, so its paper uses two
        "copying": {"learning_rate": 0.005},
    }

    def cell(self) -> IndRNNCell:
        return IndRNNCell()
