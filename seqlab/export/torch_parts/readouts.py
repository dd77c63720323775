import torch
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Dense, Stateful


class MeanSoFar(Stateful):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.state_size = 1 + size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        totals = state + torch.cat([torch.ones_like(x[..., :1]), x], dim=2).to(state.dtype).cumsum(0)
        return (totals[..., 1:] / totals[..., :1]).to(x.dtype), [totals[-1]]


class BothEnds(nn.Module):
    """A layer that reads backwards has read everything at the first step, so its half is taken from there."""

    def forward(self, x: Tensor) -> Tensor:
        forwards, backwards = x.chunk(2, dim=2)
        return torch.cat([forwards, backwards[:1].expand_as(forwards)], dim=2)


class TwoLogits(nn.Module):
    """Two classes' logits, from that of the second alone."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([torch.zeros_like(x), x], dim=-1)


class ClassSoftmax(nn.Module):
    """log p(word) = log p(its class) + log p(word | class)."""

    def __init__(self, inputs: int, vocabulary: int, classes: int) -> None:
        super().__init__()
        self.classes, self.words = Dense(inputs, classes), Dense(inputs, vocabulary)
        self.register_buffer("members", torch.zeros(classes, vocabulary))

    def forward(self, x: Tensor) -> Tensor:
        words = self.words(x)
        words = words - words.amax(-1, keepdim=True)
        within = (words.exp() @ self.members.T).clamp(min=1e-37).log()
        return words + (self.classes(x).log_softmax(-1) - within) @ self.members


class Stretched(nn.Module):
    """A whole sequence as one row of so many steps, whatever its length."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps

    def forward(self, x: Tensor) -> Tensor:
        last = torch.ones_like(x[:, 0, 0], dtype=torch.float64).sum() - 1
        chosen = (torch.linspace(0, 1, self.steps, dtype=torch.float64, device=x.device) * last).round().long()
        return x[chosen].transpose(0, 1).flatten(1)[None].expand(x.shape[0], -1, -1)
