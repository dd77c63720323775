import torch.nn.functional as F
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Dense, InTurn, Stateful
from seqlab.export.torch_parts.window import Window


class Filter(Dense):
    """With `weight_norm`, each output's weights are a learnt length times a direction."""

    def __init__(self, inputs: int, outputs: int, weight_norm: bool) -> None:
        super().__init__(inputs, outputs)
        self.length = nn.Parameter(self.weight.detach().norm(dim=1)) if weight_norm else None

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if self.length is not None:
            weight = weight * (self.length / weight.norm(dim=1))[:, None]
        return F.relu(F.linear(x, weight, self.bias))


class TCNBlock(Stateful):
    def __init__(self, inputs: int, width: int, kernel: int, dilation: int, weight_norm: bool) -> None:
        super().__init__()
        self.branch = InTurn(
            Window(inputs, kernel, dilation),
            Filter(kernel * inputs, width, weight_norm),
            Window(width, kernel, dilation),
            Filter(kernel * width, width, weight_norm),
        )
        self.shortcut = Dense(inputs, width) if inputs != width else nn.Identity()
        self.state_size = self.branch.state_size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        y, new = self.branch.advance(x, state)
        return F.relu(self.shortcut(x) + y), new
