"""The sLSTM of xLSTM (Beck et al., 2024), with one head: an exponential write gate, and a normaliser n beside c."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.functions import exp, maximum, sigmoid, softplus, tanh


class SLSTMCell(Cell):
    label = "sLSTM"
    summary = "the xLSTM's scalar cell, with an exponential input gate"
    input_gates = state_gates = ("i", "f", "g", "o")
    states = ("h", "c", "n", "m")
    forget_gate = "f"
    meanings = {
        "c": "cell state",
        "n": "normaliser",
        "m": "stabiliser",
        "tanh(g)": "candidate",
        "sigmoid(o)": "output gate",
    }

    def step(self, z: Named, before: Named) -> Named:
        log_f = before.m - softplus(-z.f)
        m = maximum(log_f, z.i)  # c and n are both kept divided by exp(m), so that neither can overflow
        i, f = exp(z.i - m), exp(log_f - m)
        c, n = f * before.c + i * tanh(z.g), f * before.n + i
        return Named(h=sigmoid(z.o) * c / (n + 1e-20), c=c, n=n, m=m)
