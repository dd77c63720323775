"""LSTM. Its equations are in `arch/cells/lstm.py`."""

from seqlab.arch.cells.lstm import LSTMCell
from seqlab.architectures.recurrent import RecurrentArchitecture


class LSTM(RecurrentArchitecture):
    name = "lstm"
    label = "LSTM"
    summary = "long short-term memory"

    def cell(self) -> LSTMCell:
        return LSTMCell()
