import torch
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Stateful


class BothWays(nn.Module):
    """It needs the whole sequence at once, and so carries no state."""

    def __init__(self, forwards: Stateful, backwards: Stateful) -> None:
        super().__init__()
        self.forwards, self.backwards = forwards, backwards

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.forwards(x)[0], self.backwards(x.flip(0))[0].flip(0)], dim=2)
