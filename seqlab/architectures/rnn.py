"""The plain RNN. Its equations are in `arch/cells/elman.py`."""

from seqlab.arch.cells import ElmanCell
from seqlab.architectures.network import Activation
from seqlab.architectures.recurrent import RecurrentArchitecture
from seqlab.settings.options import Values


class RNN(RecurrentArchitecture):
    name = "rnn"
    label = "RNN"
    summary = "Elman's plain recurrent network"
    suggested = {"memory": {"init": "identity"}}

    activation: Activation = "tanh"

    def cell(self) -> ElmanCell:
        return ElmanCell(self.activation)

    def initialisations(self) -> dict[str, Values]:
        # Le, Jaitly and Hinton (2015) pair the identity with ReLU: a tanh would shrink the state at every step.
        return super().initialisations() | {"identity": {"activation": "relu"}}
