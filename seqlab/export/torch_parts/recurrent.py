import torch
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Stateful


class Recurrence(Stateful):
    """One layer of a cell. A gate is z = x W + h U + b, with the terms that it is listed for. It loops over the steps.

    With `lag`, its gates start so as to remember for about so many steps (chrono initialisation).
    """

    INPUT_GATES: tuple[str, ...]
    STATE_GATES: tuple[str, ...]
    BIASED: tuple[str, ...]  # every gate, and then the weights that are one for each unit
    MATRICES: tuple[str, ...]
    STATES: tuple[str, ...]
    FORGET_GATE: str | None
    WRITE_GATE: str | None

    def __init__(self, inputs: int, width: int, lag: int | None = None) -> None:
        super().__init__()
        self.width = width
        self.state_size = len(self.STATES) * width

        def uniform(*shape: int) -> Tensor:
            return (2 * torch.rand(shape) - 1) * width**-0.5

        bias = dict(zip(self.BIASED, uniform(len(self.BIASED), width)))
        if lag:
            bias |= dict.fromkeys((*self.INPUT_GATES, *self.STATE_GATES), torch.zeros(width))
        bias |= self.starts(index=torch.arange(1.0, width + 1))
        if lag and self.FORGET_GATE:
            bias[self.FORGET_GATE] = (1 + torch.rand(width) * max(lag - 2, 0)).log()
            if self.WRITE_GATE:
                bias[self.WRITE_GATE] = -bias[self.FORGET_GATE]
        self.W = nn.Parameter(uniform(inputs, len(self.INPUT_GATES) * width))
        self.U = nn.Parameter(uniform(width, len(self.STATE_GATES) * width))
        self.V = nn.Parameter(uniform(width, len(self.MATRICES) * width))
        self.b = nn.Parameter(torch.stack([bias[name] for name in self.BIASED]))

    def starts(self, index: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def step(self, z: dict[str, Tensor], before: dict[str, Tensor]) -> dict[str, Tensor]:
        raise NotImplementedError

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        now = dict(zip(self.STATES, state.to(x.dtype).split(self.width, dim=1)))
        outputs = []
        fixed = dict(zip(self.BIASED, self.b.unbind()))
        fixed |= dict(zip(self.MATRICES, self.V.split(self.width, dim=1))) if self.MATRICES else {}
        for from_input in (x @ self.W).unbind():
            z = dict(fixed)
            terms = list(zip(self.INPUT_GATES, from_input.split(self.width, dim=1)))
            if self.STATE_GATES:
                terms += zip(self.STATE_GATES, (now["h"] @ self.U).split(self.width, dim=1))
            for gate, term in terms:
                z[gate] = z[gate] + term
            now = {name: value.expand_as(now[name]) for name, value in self.step(z, now).items()}
            outputs.append(now["h"])
        return torch.stack(outputs), [now[name] for name in self.STATES]
