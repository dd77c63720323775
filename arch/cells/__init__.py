"""Recurrent cells: one page of equations each, shared by every back end."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.cells.deltanet import DeltaNetCell
from seqlab.arch.cells.elman import ElmanCell
from seqlab.arch.cells.gated_deltanet import GatedDeltaNetCell
from seqlab.arch.cells.gla import GLACell
from seqlab.arch.cells.gru import GRUCell
from seqlab.arch.cells.indrnn import IndRNNCell
from seqlab.arch.cells.linear_attention import LinearAttentionCell
from seqlab.arch.cells.lru import LRUCell
from seqlab.arch.cells.lstm import LSTMCell
from seqlab.arch.cells.mamba import MambaCell
from seqlab.arch.cells.mamba2 import Mamba2Cell
from seqlab.arch.cells.matrix import MatrixCell
from seqlab.arch.cells.mingru import MinGRUCell
from seqlab.arch.cells.mlstm import MLSTMCell
from seqlab.arch.cells.peephole import PeepholeCell
from seqlab.arch.cells.slstm import SLSTMCell

__all__ = ["CELLS", "MATRIX_CELLS", "Cell", "ElmanCell", "GRUCell", "LSTMCell", "MatrixCell", "Named"]

CELLS: dict[str, type[Cell]] = {
    "rnn": ElmanCell,
    "lstm": LSTMCell,
    "gru": GRUCell,
    "peephole": PeepholeCell,
    "indrnn": IndRNNCell,
    "mingru": MinGRUCell,
    "slstm": SLSTMCell,
}
MATRIX_CELLS: dict[str, type[MatrixCell]] = {
    "linear-attention": LinearAttentionCell,
    "gla": GLACell,
    "mamba": MambaCell,
    "mamba2": Mamba2Cell,
    "deltanet": DeltaNetCell,
    "gated-deltanet": GatedDeltaNetCell,
    "mlstm": MLSTMCell,
    "lru": LRUCell,
}
