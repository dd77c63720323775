"""The minimal GRU (Feng et al., 2024): its gate and its candidate read only the input."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import sigmoid


class MinGRUCell(Cell):
    label = "minGRU"
    summary = "minimal GRU, whose gate reads only the input"
    input_gates = ("u", "n")
    state_gates = ()
    forget_gate = "u"

    def step(self, z: Named, before: Named) -> Named:
        u = sigmoid(z.u)
        return Named(h=u * before.h + (1 - u) * z.n)
