"""The independently recurrent network (Li et al., 2018): a unit feeds back only to itself, so U is a vector."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import relu


class IndRNNCell(Cell):
    label = "IndRNN"
    summary = "independently recurrent network: each unit feeds back only to itself"
    input_gates = ("a",)
    state_gates = ()
    unit_weights = ("u",)
    limits = {"u": (-1.0, 1.0)}  # beyond them, the state would grow exponentially
    initial = {"u": (0.0, 1.5)}  # so a third of the units start at the limit, forgetting nothing

    def step(self, z: Named, before: Named) -> Named:
        return Named(h=relu(z.a + z.u * before.h))
