import torch
from torch import Tensor

from seqlab.export.torch_parts.common import Stateful, after_its_past, taps


class Window(Stateful):
    """The last `count` inputs side by side, `dilation` steps apart, oldest first."""

    def __init__(self, size: int, count: int, dilation: int = 1) -> None:
        super().__init__()
        self.count = count
        self.dilation = dilation
        self.state_size = (count - 1) * dilation * size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        history, past = after_its_past(x, state, (self.count - 1) * self.dilation)
        return torch.cat(taps(history, self.count, self.dilation), dim=2), past
