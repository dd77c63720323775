"""The feed-forward network. Its body is in `arch/bodies/window.py`."""

from typing import Annotated, Self

from pydantic import Field

from seqlab.arch import Bag, WindowBody
from seqlab.arch.backends import Backend
from seqlab.arch.parts.encoders import Encoder
from seqlab.architectures.network import Activation, Layers, NetworkArchitecture
from seqlab.datasets import Classification, Task
from seqlab.datasets.task import TaskInterface
from seqlab.options import Reasons, Size, one_of

USUAL_WINDOW = 20


class FFNN(NetworkArchitecture):
    name = "ffnn"
    label = "FFNN"
    summary = "feed-forward network over a fixed window of inputs, or a bag of words"
    defaults = {
        "memory": {"activation": "relu"},
        "text": {"activation": "relu", "window": 5},
        "word": {"activation": "tanh", "window": 4},
        "classification": {"bag": "tfidf"},
        "tagging": {"activation": "relu", "window": 7},
        "frames": {"activation": "relu", "window": 8},
    }
    suggested = {
        "memory": {"learning_rate": 0.01},
        "text": {"learning_rate": 0.02, "layers": 2},
        "word": {"learning_rate": 0.003, "layers": 1},
        "classification": {"learning_rate": 0.006, "layers": 2},
        "tagging": {"learning_rate": 0.004, "ahead": 2},
        "forecasting": {"learning_rate": 0.005},
        "translation": {"learning_rate": 0.005},
    }

    layers: Layers = 1
    activation: Activation = "tanh"
    window: Size | None = Field(None, description="how many of the latest inputs it sees")
    bag: Annotated[str, one_of(("counts", "tfidf", "none"), "bag")] = Field(
        "none", description="how a classifier reads: a bag of counts or tfidf, or none for a window"
    )

    def completed(self, task: Task) -> Self:
        """Unless it is told otherwise, it sees the whole of a sequence to classify, or of a series' window."""
        window = self.window or (task.length if task.reads in ("sequences", "forecasting") else USUAL_WINDOW)
        return super(FFNN, self.but(window=window)).completed(task)

    def view(self, task: Task) -> Task:
        return task.as_bags(self.bag) if self.bag != "none" and isinstance(task, Classification) else task

    def encoder(self, backend: Backend, task: TaskInterface) -> Encoder:
        if self.bag == "none" or task.vocabulary is None:
            return super().encoder(backend, task)
        return Bag(backend, task.vocabulary, self.width, activation=self.activation)

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> WindowBody:
        # A bag's encoder is the first layer.
        window, layers = (self.window or USUAL_WINDOW, self.layers) if self.bag == "none" else (1, self.layers - 1)
        return WindowBody(
            backend,
            input_size,
            self.width,
            window=window,
            num_layers=layers,
            activation=self.activation,
            dropout=self.dropout,
        )

    def unused_as_set(self) -> Reasons:
        if self.bag == "none":
            return {}
        reason = "this ffnn reads a bag of words; set bag = none for a window of embeddings"
        reasons = dict.fromkeys(("window", "embedding", "vectors", "readout"), reason)
        return reasons | (
            {"init": "a bag of words is its only layer, which starts uniform"} if self.layers == 1 else {}
        )
