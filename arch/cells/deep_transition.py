"""The RNN with a deep transition and a shortcut, DT(S)-RNN (Pascanu, Gulcehre, Cho and Bengio, 2014)."""

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.checks import known
from seqlab.arch.functions import ACTIVATIONS


class DeepTransitionCell(Cell):
    input_gates = state_gates = ("m", "a")
    matrices = ("V",)

    def __init__(self, activation: str = "tanh") -> None:
        self.activation = ACTIVATIONS[known(activation, ACTIVATIONS, "activation")]

    def step(self, z: Named, before: Named) -> Named:
        middle = self.activation.apply(z.m)  # a layer between one state and the next
        return Named(h=self.activation.apply(z.a + middle @ z.V))  # z.a is the gradient's shortcut past it
