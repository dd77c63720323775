"""The deep RNNs of Pascanu et al. (2014). Their cell is in `arch/cells/deep_transition.py`."""

from typing import ClassVar

from seqlab.arch import DeepTransitionBody
from seqlab.arch.backends import Backend
from seqlab.architectures.network import Activation, NetworkArchitecture
from seqlab.datasets.task import TaskInterface


class DeepTransition(NetworkArchitecture):
    name = "dts-rnn"
    label = "DT(S)-RNN"
    summary = "RNN with a deep transition and a shortcut"
    suggested = {
        "memory": {"init": "orthogonal", "learning_rate": 0.001},
        "text": {"learning_rate": 0.012},
        "word": {"learning_rate": 0.002},
        "tagging": {"learning_rate": 0.004},
        "forecasting": {"learning_rate": 0.005},
        "translation": {"learning_rate": 0.005},
    }
    deep_output: ClassVar[bool] = False

    activation: Activation = "tanh"

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> DeepTransitionBody:
        return DeepTransitionBody(
            backend, input_size, self.width, activation=self.activation, deep_output=self.deep_output
        )


class DeepOutput(DeepTransition):
    name = "dots-rnn"
    label = "DOT(S)-RNN"
    summary = "the same with a deep output too"
    deep_output = True
