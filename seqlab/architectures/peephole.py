"""Peephole. Its equations are in `arch/cells/peephole.py`."""

from seqlab.arch.cells.peephole import PeepholeCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class Peephole(RecurrentArchitecture):
    name = "peephole"
    label = "Peephole"
    summary = "LSTM whose gates also see the cell"

    def cell(self) -> PeepholeCell:
        return PeepholeCell()
