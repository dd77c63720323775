from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTIVATIONS = {"tanh": torch.tanh, "sigmoid": torch.sigmoid, "relu": F.relu, "silu": F.silu, None: lambda x: x}


class Stateful(nn.Module):
    """`y, state = layer(x, state)`. Sequences are (time, batch, ...). A state is (batch, state_size), at first 0."""

    state_size = 0

    def forward(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if state is None:  # it may count steps, which half precision cannot
            kind = torch.float64 if any(p.dtype == torch.float64 for p in self.parameters()) else torch.float32
            state = torch.zeros(x.shape[1], self.state_size, dtype=kind, device=x.device)
        y, parts = self.advance(x, state)
        return y, torch.cat([part.to(state.dtype) for part in parts], dim=1) if parts else state

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output, and the new state in pieces."""
        raise NotImplementedError


def pieces(state: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    return [state[:, sum(sizes[:n]) : sum(sizes[: n + 1])] for n in range(len(sizes))]


def after_its_past(x: Tensor, state: Tensor, steps: int) -> tuple[Tensor, list[Tensor]]:
    """`x` with the steps before it in front, from a state that holds so many; and the new state."""
    if not steps:
        return x, []
    history = torch.cat([state.reshape(-1, steps, x.shape[2]).transpose(0, 1).to(x.dtype), x])
    return history, [history[-steps:].transpose(0, 1).flatten(1)]


def taps(history: Tensor, count: int, dilation: int = 1) -> list[Tensor]:
    """For each step, the inputs that a causal filter sees, oldest first."""
    return [history[n * dilation : (n + 1 - count) * dilation or None] for n in range(count)]


class Dense(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = True, scale: float = 1.0) -> None:
        super().__init__(inputs, outputs, bias)
        nn.init.uniform_(self.weight, -scale * inputs**-0.5, scale * inputs**-0.5)
        if bias:
            nn.init.zeros_(self.bias)


class InTurn(Stateful):
    """Layers one after another, with or without states."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.sizes = [getattr(layer, "state_size", 0) for layer in layers]
        self.state_size = sum(self.sizes)

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        new = []
        for layer, before in zip(self.layers, pieces(state, self.sizes)):
            x, after = layer.advance(x, before) if isinstance(layer, Stateful) else (layer(x), [])
            new += after
        return x, new


class Activation(nn.Module):
    def __init__(self, name: str | None) -> None:
        super().__init__()
        self.name = name

    def forward(self, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.name](x)


class Rescale(nn.Module):
    """Between the data's own units and the model's."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("shift", torch.zeros(size))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift
