"""The temporal convolutional network. Its body is in `arch/bodies/tcn.py`."""

import math
from typing import Self

from pydantic import Field

from seqlab.arch.backends import Backend
from seqlab.arch.bodies.tcn import TCNBody, TCNDesign
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import Task
from seqlab.datasets.task import TaskInterface


class TCN(NetworkArchitecture):
    name = "tcn"
    label = "TCN"
    summary = "temporal convolutional network: dilated causal convolutions in residual blocks"
    suggested = {"text": {"learning_rate": 0.01}, "word": {"learning_rate": 0.003}}

    layers: int | None = Field(
        None, ge=0, le=24, description="blocks; by default, or with 0, the fewest that see the whole length"
    )
    kernel: int = Field(3, ge=2, le=1000, description="taps of a convolution")
    weight_norm: bool = Field(True, description="learn each filter's length apart from its direction")

    output_projection: bool = False

    def completed(self, task: Task) -> Self:
        steps = task.batch_shapes(1)[0][0]  # n blocks see 1 + 2 (kernel − 1) (2ⁿ − 1) steps
        layers = self.layers or max(1, math.ceil(math.log2(1 + (steps - 1) / (2 * (self.kernel - 1)))))
        # A ReLU's output cannot point along a tied embedding, half of whose numbers are negative.
        return super(TCN, self.but(layers=layers, output_projection=self.tied)).completed(task)

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> TCNBody:
        assert self.layers
        design = TCNDesign(self.kernel, self.weight_norm, self.dropout)
        return TCNBody(
            backend, input_size, self.width, design, layers=self.layers, output_projection=self.output_projection
        )
