"""Cells that no default was chosen for, with no hints about their gates."""

from seqlab.arch import Cell, Named, exp, sigmoid, softplus, sqrt, tanh


class RGLRU(Cell):
    """The real-gated linear recurrent unit (De et al., 2024)."""

    input_gates, state_gates, unit_weights = ("r", "i", "x"), (), ("decay",)
    initial = {"decay": (-9.0, -4.3)}  # so that a lies between 0.9 and 0.999

    def step(self, z, before):
        a = exp(-8 * softplus(z.decay) * sigmoid(z.r))
        return Named(h=a * before.h + sqrt(1 - a * a + 1e-6) * sigmoid(z.i) * z.x)


class CoRNN(Cell):
    """Coupled oscillators (Rusch and Mishra, 2021), with only the position fed back."""

    input_gates = state_gates = ("a",)
    states = ("h", "v")

    def __init__(self, dt=0.1, gamma=1.0, damping=1.0):
        self.dt, self.gamma, self.damping = dt, gamma, damping

    def step(self, z, before):
        v = before.v + self.dt * (tanh(z.a) - self.gamma * before.h - self.damping * before.v)
        return Named(h=before.h + self.dt * v, v=v)


class Anonymous(Cell):
    """The LSTM."""

    input_gates = state_gates = ("p", "q", "r", "s")
    states = ("h", "m")

    def step(self, z, before):
        m = sigmoid(z.q) * before.m + sigmoid(z.p) * tanh(z.r)
        return Named(h=sigmoid(z.s) * tanh(m), m=m)
