from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqlab.export.torch_parts.common import ACTIVATIONS, Dense, InTurn, Stateful, after_its_past, pieces, taps


class Design(NamedTuple):
    """What stands around a mixer. Sizes are relative, so that one design serves any width."""

    heads: int = 2
    expansion: int = 1
    key_size: int = 0
    key_ratio: float = 1.0
    convolution: int = 0
    convolution_bias: bool = False
    output_gate: str = "none"
    norm: str = "none"
    positions: str = "none"
    widening: int = 4
    rank: int | str = 0
    up_projection: bool = False
    low_rank: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()
    zero_weights: tuple[str, ...] = ()
    block_norm: str = "rms"
    feed_forward: str = "swiglu"
    biases: bool = False
    lag: int | None = None  # for chrono initialisation

    def head_size(self, width: int) -> int:
        return max(1, round(self.expansion * width / self.heads))

    def keys(self, head_size: int) -> int:
        return self.key_size or max(1, round(self.key_ratio * head_size))

    def rank_at(self, width: int) -> int:
        return self.head_size(width) if self.rank == "head" else int(self.rank) or -(-width // 16)


class Norm(nn.Module):
    """RMSNorm over the last axis; with `centred`, LayerNorm."""

    def __init__(self, *shape: int, centred: bool = False, bias: bool = False) -> None:
        super().__init__()
        self.centred = centred
        self.gain = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        exact = x.to(torch.promote_types(x.dtype, torch.float32))
        exact = exact - exact.mean(-1, keepdim=True) if self.centred else exact
        y = self.gain * (exact * torch.rsqrt((exact * exact).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)
        return y if self.bias is None else y + self.bias


def projection(inputs: int, outputs: int, rank: int | None, bias: bool) -> nn.Sequential:
    """Whole, or through a narrow layer."""
    return nn.Sequential(*([Dense(inputs, rank, bias=False)] if rank else []), Dense(rank or inputs, outputs, bias))


def angles(read: Tensor, x: Tensor, count: int, period: int | None = None) -> tuple[Tensor, Tensor]:
    """(time, batch, count) for the steps of `x`, after `read` earlier ones; and how many will then have been read."""
    positions = read + torch.ones_like(x[:, :, :1], dtype=read.dtype).cumsum(0) - 1
    frequencies = 10000.0 ** (-torch.arange(count, dtype=read.dtype, device=x.device) / count)
    return (positions % period if period else positions) * frequencies, positions[-1] + 1


class Positions(Stateful):
    """Adds cosines and sines of each step's position, which starts again after `period` steps."""

    state_size = 1

    def __init__(self, width: int, period: int | None) -> None:
        super().__init__()
        self.width, self.period = width, period

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        turns, read = angles(state, x, -(-self.width // 2), self.period)
        return x + torch.cat([turns.cos(), turns.sin()], dim=2)[..., : self.width].to(x.dtype), [read]


class ShortConvolution(Stateful):
    """Causal, on each channel by itself. The last row of its weights may be a bias."""

    def __init__(self, channels: int, design: Design) -> None:
        super().__init__()
        self.count = design.convolution
        self.state_size = (design.convolution - 1) * channels
        weights = (2 * torch.rand(self.count, channels) - 1) * self.count**-0.5
        self.weights = nn.Parameter(torch.cat([weights, torch.zeros(int(design.convolution_bias), channels)]))

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        history, past = after_its_past(x, state, self.count - 1)
        y = sum(self.weights[n] * tap for n, tap in enumerate(taps(history, self.count)))
        return F.silu(y + self.weights[-1] if len(self.weights) > self.count else y), past


def short_convolution(channels: int, design: Design) -> Stateful:
    return ShortConvolution(channels, design) if design.convolution else InTurn()


class Mixer(Stateful):
    convolves = False  # whether it applies the design's convolution itself
    output_size: int
    head_size: int

    def mix(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor], Tensor | None]:
        """As `advance`, with anything that is to skip past the norm."""
        return *self.advance(x, state), None


class LayerMixer(Mixer):
    """A mixer that is any layer with a state."""

    def __init__(self, layer: Stateful, size: int, convolves: bool = False) -> None:
        super().__init__()
        self.layer = layer
        self.convolves = convolves
        self.state_size = layer.state_size
        self.output_size = self.head_size = size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.layer.advance(x, state)


class Block(Stateful):
    """x += mixer(norm(x)), and then x += FFNN(norm(x)). `branches` counts those sums in the whole network."""

    def __init__(self, width: int, design: Design, mixer: Callable[[int, Design], Mixer], branches: int = 4) -> None:
        super().__init__()
        self.design = design
        self.mixer = mixer(width, design)
        scale = branches**-0.5
        inner = self.mixer.output_size
        head_size = self.mixer.head_size
        is_layer = design.block_norm == "layer"
        self.norms = nn.ModuleList(
            Norm(width, centred=is_layer, bias=is_layer) for _ in range(1 + bool(design.widening))
        )
        self.convolution = InTurn() if self.mixer.convolves else short_convolution(width, design)
        if design.norm != "none":
            shape = {"head": (head_size,), "group": (inner // head_size, head_size), "gated": (inner,)}[design.norm]
            self.output_norm = Norm(*shape, centred=design.norm == "group")
        if design.up_projection:
            self.skip = nn.Parameter(torch.ones(inner))
        if design.output_gate != "none":
            rank = design.rank_at(width) if "output_gate" in design.low_rank else None
            self.gate = projection(width, inner, rank, design.biases or bool(rank))
        self.out = Dense(inner, width, design.biases, scale)
        if design.widening:
            parts = 2 if design.feed_forward == "swiglu" else 1
            wide = round(2 * design.widening * width / (parts + 1))
            self.widen = Dense(width, parts * wide, design.biases)
            self.narrow = Dense(wide, width, design.biases, scale)
        self.state_size = self.convolution.state_size + self.mixer.state_size

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        design = self.design
        normed = self.norms[0](x)
        past, of_mixer = pieces(state, [self.convolution.state_size, self.mixer.state_size])
        convolved, new_past = self.convolution.advance(normed, past)
        y, new, skipping = self.mixer.mix(convolved, of_mixer)
        if design.norm in ("head", "group"):
            y = self.output_norm(y.reshape(y.shape[0], y.shape[1], -1, self.mixer.head_size)).flatten(2)
        if design.up_projection and skipping is not None:
            y = y + self.skip * skipping
        if design.output_gate != "none":
            y = y * ACTIVATIONS[design.output_gate](self.gate(normed))
        x = x + self.out(self.output_norm(y) if design.norm == "gated" else y)
        if design.widening:
            wide = self.widen(self.norms[1](x))
            if design.feed_forward == "swiglu":
                gate, value = wide.chunk(2, dim=2)
                x = x + self.narrow(F.silu(gate) * value)
            else:
                x = x + self.narrow(F.relu(wide))
        return x, new_past + new
