"""Recurrent cells: one page of equations each, shared by every back end. To add one, give its file a line here."""

from importlib import import_module
from typing import Any

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.cells.elman import ElmanCell
from seqlab.arch.cells.gru import GRUCell
from seqlab.arch.cells.lstm import LSTMCell
from seqlab.arch.cells.matrix import MatrixCell

__all__ = ["CELLS", "MATRIX_CELLS", "Cell", "ElmanCell", "GRUCell", "LSTMCell", "MatrixCell", "Named"]

FILES = {  # the name in `--arch`, and the file that defines the cell
    "rnn": "elman",
    "lstm": "lstm",
    "gru": "gru",
    "peephole": "peephole",
    "indrnn": "indrnn",
    "mingru": "mingru",
    "slstm": "slstm",
    "linear-attention": "linear_attention",
    "gla": "gla",
    "mamba": "mamba",
    "mamba2": "mamba2",
    "deltanet": "deltanet",
    "gated-deltanet": "gated_deltanet",
    "deltaproduct": "deltaproduct",
    "kda": "kda",
    "mlstm": "mlstm",
    "lru": "lru",
}


def _cell_in(file: str) -> Any:
    module = import_module(f"{__name__}.{file}")
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    (cell,) = (make for make in classes if make.__module__ == module.__name__ and issubclass(make, Cell | MatrixCell))
    return cell


_CLASSES = {name: _cell_in(file) for name, file in FILES.items()}
CELLS: dict[str, type[Cell]] = {name: make for name, make in _CLASSES.items() if issubclass(make, Cell)}
MATRIX_CELLS: dict[str, type[MatrixCell]] = {name: make for name, make in _CLASSES.items() if name not in CELLS}
