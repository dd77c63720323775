"""Recurrent cells: one page of equations each, shared by every back end."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.cells.elman import ElmanCell
from seqlab.arch.cells.gru import GRUCell
from seqlab.arch.cells.indrnn import IndRNNCell
from seqlab.arch.cells.lstm import LSTMCell
from seqlab.arch.cells.mingru import MinGRUCell
from seqlab.arch.cells.peephole import PeepholeCell
from seqlab.arch.cells.slstm import SLSTMCell

__all__ = ["CELLS", "Cell", "ElmanCell", "GRUCell", "LSTMCell", "Named"]

CELLS: dict[str, type[Cell]] = {
    "rnn": ElmanCell,
    "lstm": LSTMCell,
    "gru": GRUCell,
    "peephole": PeepholeCell,
    "indrnn": IndRNNCell,
    "mingru": MinGRUCell,
    "slstm": SLSTMCell,
}
