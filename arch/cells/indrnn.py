"""The independently recurrent network (Li et al., 2018): a unit feeds back only to itself, so U is a vector."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import maximum, minimum, relu


class IndRNNCell(Cell):
    input_gates, state_gates = ("a",), ()
    unit_weights = ("u",)
    initial = {"u": (0.0, 1.5)}  # a third of the units start out forgetting nothing

    def step(self, z: Named, before: Named) -> Named:
        u = maximum(-1, minimum(z.u, 1))  # beyond 1, the state would grow exponentially
        return Named(h=relu(z.a + u * before.h))
