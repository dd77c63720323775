"""Long short-term memory (Hochreiter and Schmidhuber, 1997; forget gate by Gers et al., 2000)."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import sigmoid, tanh


class LSTMCell(Cell):
    label = "LSTM"
    summary = "long short-term memory"
    input_gates = state_gates = ("i", "f", "g", "o")
    states = ("h", "c")
    forget_gate, write_gate = "f", "i"
    meanings = {"c": "cell state", "i": "input gate", "f": "forget gate", "g": "candidate", "o": "output gate"}

    def step(self, z: Named, before: Named) -> Named:
        i, f, o = sigmoid(z.i), sigmoid(z.f), sigmoid(z.o)  # how much to write, to keep and to show
        g = tanh(z.g)  # what to write
        c = f * before.c + i * g  # a sum, so the gradient passes through unsquashed
        return Named(h=o * tanh(c), c=c, i=i, f=f, g=g, o=o)

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        i = now.i
        f = now.f
        g = now.g
        o = now.o
        shown = tanh(now.c)
        dc = d.c + d.h * o * (1 - shown * shown)
        dz = Named(
            i=dc * g * i * (1 - i),
            f=dc * before.c * f * (1 - f),
            g=dc * i * (1 - g * g),
            o=d.h * shown * o * (1 - o),
        )
        return dz, Named(c=dc * f)  # while f is near 1, the gradient reaches the past whole
