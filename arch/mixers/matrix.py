"""A mixer that is a matrix cell: project the input to the gates, convolve some of them, and scan."""

from collections.abc import Callable
from functools import cache

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.cell import Parts
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import NUMBER
from seqlab.arch.compiler.matrix_equations import MatrixEquations, bias_name
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.functions import product
from seqlab.arch.initialise import matrix_cell_values
from seqlab.arch.mixers.convolution import ConvolutionMixer
from seqlab.arch.mixers.mixer import Mixer, dense_init, pieces
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.projection import Projection
from seqlab.errors import InputError

# The block's input is projected (WIDENED) and convolved (CONVOLVED). A gate is some of the convolved channels
# themselves (DIRECT), or a projection of one of the three sources.
INPUT, WIDENED, CONVOLVED, DIRECT = "input", "widened", "convolved", "direct"
LOW_RANK = "_low_rank"


def group_of(gate: str, kind: str, design: MixerDesign) -> str:
    """Gates of one group are worked out together, side by side."""
    if design.up_projection:
        source = WIDENED if gate in design.not_convolved else CONVOLVED
    elif gate in design.from_values:
        source = CONVOLVED
    elif kind == NUMBER or gate in (*design.not_convolved, *design.low_rank):
        source = INPUT
    else:
        source = DIRECT
    return source + LOW_RANK if gate in design.low_rank else source


@cache
def _for_each_head(heads: int) -> Callable[[Parts], list[Parts]]:
    return lambda gate: [[gate[0] for _ in range(heads)]]


def _sum_over_heads(gradients: Parts) -> list[Parts]:
    return [[sum(gradients)]]


class MatrixMixer(Mixer):
    convolves = True

    def __init__(
        self, backend: Backend, width: int, design: MixerDesign, equations: MatrixEquations, *, bias: bool
    ) -> None:
        """Without `bias`, only a gate that is told where to start has one."""
        self.backend = backend
        self.buffers = Buffers(backend)
        self.design = design
        self.cell = equations
        self.head_size = design.head_size(width)
        self.sizes = sizes = Sizes(design.heads, design.keys(self.head_size), self.head_size)
        self.output_size = sizes.heads * sizes.values
        self.shared = design.shared if sizes.heads > 1 else ()

        self.places: dict[str, tuple[str, slice]] = {}  # each gate's group, and its columns there
        group_sizes: dict[str, int] = {}
        for gate, kind in equations.gates:
            group = group_of(gate, kind, design)
            start = group_sizes.get(group, 0)
            group_sizes[group] = start + sizes.of_head(kind) * (1 if gate in self.shared else sizes.heads)
            self.places[gate] = group, slice(start, group_sizes[group])
        channels = self.output_size if design.up_projection else group_sizes.pop(DIRECT, 0)
        if not channels:
            raise InputError(f"{equations.name} needs a gate along the keys or values that its convolution may reach")
        self.convolved = ConvolutionMixer(backend, width, design, bias=bias, size=channels)
        self.projections = {}
        for group, size in group_sizes.items():
            inputs = width if group.startswith(INPUT) else channels
            rank = min(design.rank_at(width), inputs, size) if group.endswith(LOW_RANK) else None
            self.projections[group] = Projection(backend, inputs, size, rank=rank, bias=bias)

        # A bias that says where a gate starts must come last, after any convolution. So the scan adds it.
        started = [gate for gate in self.places if gate in equations.initial or gate in equations.chrono]
        self.biased = [gate for gate in started if not bias or self.places[gate][0] == DIRECT or gate in self.shared]
        self.equations = equations.with_biases(self.biased)
        self.scan = backend.scan(self.equations, sizes, reverse=False)
        self.weights = Parameter(1, sizes.total(self.equations.weights), is_bias=True)
        self.carried = self.convolved.carried + sizes.total(equations.states)

    def parameters(self) -> dict[str, Parameter]:
        named = self.convolved.parameters() | {"cell": self.weights}
        for group, projection in self.projections.items():
            named |= prefixed(f"from_{group}", projection.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.convolved.initialise(rng, init, horizon)
        for projection in self.projections.values():
            projection.initialise(rng, dense_init(init))
        values = matrix_cell_values(self.cell, self.sizes, rng, init, horizon)
        for gate, (group, columns) in self.places.items():
            dense = self.projections.get(group, self.convolved).dense
            if gate in self.design.zero_weights:
                dense.W.value[:, columns] = 0
            if gate in self.biased:
                values[bias_name(gate)] = values[gate]
            elif dense.b.size and gate not in self.shared:
                dense.b.value[:, columns] = values[gate]
        for name, columns in self.sizes.columns(self.equations.weights).items():
            self.weights.value[:, columns] = values[name]

    def numbers_held(self, steps: int, batch: int) -> int:
        per_token = 2 * self.sizes.total(self.equations.gates) + 6 * self.output_size + 2 * self.convolved.output_size
        return batch * (steps * per_token + 4 * self.carried)

    def forward(self, x: Array, layout: Layout, state: Array, rng: np.random.Generator | None) -> Array:
        past, cell_state = pieces(state, (self.convolved.carried, self.carried - self.convolved.carried), layout.batch)
        convolved = self.convolved.forward(x, layout, past, rng)
        sources = {INPUT: x, WIDENED: self.convolved.dense.y, CONVOLVED: convolved}
        self.layout = layout
        self.z = {DIRECT: convolved}
        self.skip = convolved if self.design.up_projection else None
        for group, projection in self.projections.items():
            self.z[group] = projection.forward(sources[group.removesuffix(LOW_RANK)])

        self.gates = {gate: self.z[group][:, columns] for gate, (group, columns) in self.places.items()}
        for gate in self.shared:
            one = self.gates[gate]
            heads = self.sizes.heads
            self.gates[gate] = self.buffers.get(f"shared {gate}", len(x), heads * one.shape[1])
            self.backend.map_parts(_for_each_head(heads), (one,), (self.gates[gate],), one.shape[1])
        y = (self.buffers.get if layout.lengths is None else self.buffers.zeros)("y", len(x), self.output_size)
        cell_state = cell_state.reshape(layout.batch, -1)
        self.scan.forward(list(self.gates.values()), self.weights.value, layout.lengths, cell_state, y, layout.learning)
        return y

    def backward(self, dy: Array, dx: Array) -> None:
        dz = self._scan_back(dy)
        d_widened = self.buffers.zeros("d_widened", *dz[DIRECT].shape) if self.design.up_projection else None
        for group, projection in self.projections.items():
            if group.startswith(CONVOLVED):
                projection.backward(dz[group], dz[DIRECT], add_dx=True)
            elif group.startswith(WIDENED) and d_widened is not None:
                projection.backward(dz[group], d_widened, add_dx=True)
        self.convolved.backward(dz[DIRECT], dx, d_widened)
        for group, projection in self.projections.items():
            if group.startswith(INPUT):
                projection.backward(dz[group], dx, add_dx=True)

    def _scan_back(self, dy: Array) -> dict[str, Array]:
        """Each group's gradient. It takes the place of the group's values, unless a projection still needs those."""
        dz = dict(self.z)
        if self.design.up_projection:
            dz[DIRECT] = self.d_skip
        elif self.design.from_values:
            dz[DIRECT] = self.buffers.zeros("d_convolved", *dz[DIRECT].shape)
        d_gates = {gate: dz[group][:, columns] for gate, (group, columns) in self.places.items()}
        d_heads = d_gates | {gate: self.gates[gate] for gate in self.shared}
        d_state = self.buffers.zeros("d_state", self.layout.batch, self.sizes.total(self.equations.states))
        self.scan.backward(dy, d_state, list(d_heads.values()), self.weights.gradient)
        for gate in self.shared:
            self.backend.map_parts(_sum_over_heads, (d_heads[gate],), (d_gates[gate],), d_gates[gate].shape[1])
        if self.layout.lengths is not None:  # the scan left the gates themselves in the rows of padding
            real = self.buffers.copy("real", self.layout.real_steps().reshape(-1, 1))
            for gradient in dz.values():
                self.backend.map(product, (gradient, real), (gradient,))
        return dz
