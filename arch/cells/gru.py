"""The gated recurrent unit (Cho et al., 2014), with the reset gate applied after the product, as in PyTorch."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import sigmoid, tanh


class GRUCell(Cell):
    label = "GRU"
    summary = "gated recurrent unit"
    # The candidate needs its two products apart: n = x W + b, and m = h U + b with a bias of its own.
    input_gates = ("r", "u", "n")
    state_gates = ("r", "u", "m")
    forget_gate = "u"
    meanings = {"r": "reset gate", "u": "update gate", "n": "candidate", "m": "the old state's share of the candidate"}

    def step(self, z: Named, before: Named) -> Named:
        r, u = sigmoid(z.r), sigmoid(z.u)  # how much of the old state to consult, and to keep
        n = tanh(z.n + r * z.m)  # the candidate
        return Named(h=u * before.h + (1 - u) * n, r=r, u=u, n=n, m=z.m)

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        r, u, n = now.r, now.u, now.n
        dn = d.h * (1 - u) * (1 - n * n)
        dz = Named(r=dn * now.m * r * (1 - r), u=d.h * (before.h - n) * u * (1 - u), n=dn, m=dn * r)
        return dz, Named(h=d.h * u)  # while u is near 1, the gradient reaches the past whole
