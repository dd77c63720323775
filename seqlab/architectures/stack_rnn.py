"""The Stack-RNN. Its body is in `arch/bodies/stack_rnn.py`."""

from pydantic import Field

from seqlab.arch.backends import Backend
from seqlab.arch.bodies.stack_rnn import StackRNNBody
from seqlab.architectures.network import Activation, NetworkArchitecture
from seqlab.datasets.task import TaskInterface
from seqlab.options import Values


class StackRNN(NetworkArchitecture):
    name = "stack-rnn"
    label = "Stack-RNN"
    summary = "RNN that pushes and pops a stack of vectors"
    suggested = {"longer": {"init": "identity", "learning_rate": 0.001}}
    defaults = {"text": {"stack_depth": 32}}

    activation: Activation = "tanh"
    stack_depth: int = Field(512, ge=1, le=100_000, description="places in the stack; what sinks deeper is lost")

    def initialisations(self) -> dict[str, Values]:
        return super().initialisations() | {"identity": {"activation": "relu"}}  # as for the RNN

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> StackRNNBody:
        return StackRNNBody(backend, input_size, self.width, self.activation, self.stack_depth)
