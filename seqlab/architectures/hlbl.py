"""The log-bilinear language model (Mnih and Hinton, 2007), with a softmax in two levels."""

from seqlab.arch import WindowBody
from seqlab.arch.backends import Backend
from seqlab.architectures.network import Layers, NetworkArchitecture, Window
from seqlab.datasets.task import TaskInterface


class HLBL(NetworkArchitecture):
    name = "hlbl"
    label = "HLBL"
    summary = "hierarchical log-bilinear language model"
    jobs = ("text",)
    defaults = {"text": {"classes": 10}, "word": {"classes": 100}}
    suggested = {"text": {"learning_rate": 0.01}, "word": {"learning_rate": 0.003}}

    layers: Layers = 1
    window: Window = 5

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> WindowBody:
        return WindowBody(
            backend,
            input_size,
            self.width,
            window=self.window,
            num_layers=self.layers,
            activation=None,
            dropout=self.dropout,
        )
