"""The LSTM with peepholes (Gers and Schmidhuber, 2000): each gate also looks at its own unit's cell."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import sigmoid, tanh


class PeepholeCell(Cell):
    label = "Peephole"
    summary = "LSTM whose gates also see the cell"
    input_gates = state_gates = ("i", "f", "g", "o")
    states = ("h", "c")
    unit_weights = ("pi", "pf", "po")
    forget_gate, write_gate = "f", "i"
    meanings = {"c": "cell state", "tanh(g)": "candidate"}
    initial = dict.fromkeys(unit_weights, (0.0, 0.0))

    def step(self, z: Named, before: Named) -> Named:
        i, f = sigmoid(z.i + z.pi * before.c), sigmoid(z.f + z.pf * before.c)
        c = f * before.c + i * tanh(z.g)
        return Named(h=sigmoid(z.o + z.po * c) * tanh(c), c=c)
