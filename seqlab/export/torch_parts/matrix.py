import math

import torch
from torch import Tensor, nn

from seqlab.export.torch_parts.common import Dense, pieces
from seqlab.export.torch_parts.residual import Design, Mixer, projection, short_convolution


class MatrixMixer(Mixer):
    """A rule whose state is a matrix for each head. Its values are (batch, heads, keys or 1, values or 1).

    It loops over the steps.
    """

    GATES: dict[str, str]  # each one's kind: "number", "keys" or "values"
    SOURCES: dict[str, str]  # "direct", some of the convolved channels; or what it is projected from
    WEIGHTS: dict[str, str]
    BIASED: tuple[str, ...]  # gates that are told where to start
    STATES: dict[str, str]
    convolves = True

    def __init__(self, width: int, design: Design) -> None:
        super().__init__()
        self.design = design
        self.head_size = design.head_size(width)
        self.key_size = design.keys(self.head_size)
        self.output_size = design.heads * self.head_size
        self.groups: dict[str, dict[str, int]] = {}  # the gates of each source, with their sizes
        for gate, kind in self.GATES.items():
            size = math.prod(self.shape(kind)) // (design.heads if gate in design.shared else 1)
            self.groups.setdefault(self.SOURCES[gate], {})[gate] = size
        sizes = {source: sum(gates.values()) for source, gates in self.groups.items()}
        channels = self.output_size if design.up_projection else sizes.pop("direct")
        self.widen = Dense(width, channels, design.biases)
        self.convolution = short_convolution(channels, design)
        self.projections = nn.ModuleDict()
        for source, size in sizes.items():
            inputs = width if source.startswith("input") else channels
            rank = min(design.rank_at(width), inputs, size) if source.endswith("_low_rank") else None
            self.projections[source] = projection(inputs, size, rank, design.biases)
        for source, gates in self.groups.items():
            last = self.widen if source == "direct" else self.projections[source][-1]
            for gate, rows in zip(gates, last.weight.detach().split(list(gates.values()))):
                rows *= gate not in design.zero_weights

        learnt = self.WEIGHTS | {gate: self.GATES[gate] for gate in self.BIASED}
        self.learnt = nn.ParameterList(self.start(name, kind) for name, kind in learnt.items())
        self.sizes = [self.convolution.state_size, *(math.prod(self.shape(kind)) for kind in self.STATES.values())]
        self.state_size = sum(self.sizes)

    def shape(self, kind: str) -> tuple[int, int, int]:
        keys = self.key_size if kind in ("keys", "matrix") else 1
        return self.design.heads, keys, self.head_size if kind in ("values", "matrix") else 1

    def start(self, name: str, kind: str) -> Tensor:
        """An index counts along the keys, or else the values, or else the heads."""
        shape = self.shape(kind)
        index = torch.ones(shape).cumsum({"number": 0, "values": 2}.get(kind, 1))
        starts = self.starts(index)
        if lag := self.design.lag:
            starts |= self.chrono_starts(index, lag=1 + torch.rand(shape) * max(lag - 2, 0))
        return starts.get(name, torch.zeros(shape))

    def starts(self, index: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def chrono_starts(self, index: Tensor, lag: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def step(self, z: dict[str, Tensor], before: dict[str, Tensor], key_size: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def mix(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        past, *states = pieces(state, self.sizes)
        widened = self.widen(x)
        convolved, new_past = self.convolution.advance(widened, past)
        sources = {"input": x, "widened": widened, "convolved": convolved}
        gates = {}
        for source, sizes in self.groups.items():
            whole = convolved if source == "direct" else self.projections[source](sources[source.split("_")[0]])
            for gate, part in zip(sizes, whole.split(list(sizes.values()), dim=2)):
                gates[gate] = part.reshape(x.shape[0], x.shape[1], -1, *self.shape(self.GATES[gate])[1:])
        learnt = dict(zip((*self.WEIGHTS, *self.BIASED), self.learnt))
        gates |= {gate: gates[gate] + learnt[gate] for gate in self.BIASED}

        # The state's sums are kept in its own precision, whatever the gates' is.
        before = {name: part.reshape(-1, *self.shape(kind)) for (name, kind), part in zip(self.STATES.items(), states)}
        key_size = torch.full((), self.key_size, dtype=state.dtype, device=x.device)
        outputs = []
        for values in zip(*(gate.to(state.dtype).unbind() for gate in gates.values())):
            now = self.step(learnt | dict(zip(gates, values)), before, key_size)
            before = {name: now[name].expand_as(earlier) for name, earlier in before.items()}
            outputs.append(now["h"].expand(-1, self.design.heads, -1, -1).flatten(1))
        return torch.stack(outputs).to(x.dtype), [*new_past, *(part.flatten(1) for part in before.values())], convolved

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.mix(x, state)[:2]
