"""The plain RNN (Elman, 1990): h(t) = φ(x(t) W + h(t − 1) U + b)."""

from typing import Annotated

from seqlab.arch.cells.cell import Cell, Named
from seqlab.arch.checks import known
from seqlab.arch.functions import ACTIVATIONS


class ElmanCell(Cell):
    label = "RNN"
    summary = "Elman's plain recurrent network"
    input_gates = state_gates = ("a",)
    # Le, Jaitly and Hinton (2015) pair the identity with ReLU: a tanh would shrink the state at every step.
    init_arguments = {"identity": {"activation": "relu"}}

    def __init__(self, activation: Annotated[str, "tanh, sigmoid, relu"] = "tanh") -> None:
        self.activation = ACTIVATIONS[known(activation.lower(), ACTIVATIONS, "activation")]

    def step(self, z: Named, before: Named) -> Named:
        return Named(h=self.activation.apply(z.a))

    def step_back(self, now: Named, before: Named, d: Named) -> tuple[Named, Named]:
        # The only way back is through this slope and U, at every step: the gradient shrinks or grows geometrically.
        return Named(a=d.h * self.activation.slope(now.h)), Named()
