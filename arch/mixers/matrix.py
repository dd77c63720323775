"""A mixer that is a matrix cell: project the input to the gates, convolve some of them, and scan."""

import math

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.bodies.body import Layout
from seqlab.arch.cells.matrix import NUMBER, VALUES, MixerDesign
from seqlab.arch.cells.matrix_equations import MatrixEquations
from seqlab.arch.cells.matrix_parts import Sizes
from seqlab.arch.functions import product
from seqlab.arch.initialise import matrix_cell_values
from seqlab.arch.mixers.convolution import ConvolutionMixer
from seqlab.arch.mixers.mixer import Mixer, dense_init, pieces
from seqlab.arch.parameters import Parameter, prefixed
from seqlab.arch.parts.dense import Dense

WIDTH_TO_RANK = 16  # a gate along the values that is projected from others passes a layer so much narrower, as in Mamba


class MatrixMixer(Mixer):
    """Each gate comes from one of four projections.

    convolved   the input's, through the convolution
    plain       the input's
    selected    that of the convolved gates
    narrowed    the same, through a narrow layer
    """

    convolves = True

    def __init__(self, backend: Backend, width: int, design: MixerDesign, equations: MatrixEquations) -> None:
        self.backend, self.buffers, self.design, self.equations = backend, Buffers(backend), design, equations
        self.head_size = max(1, round(design.expansion * width / design.heads))
        self.sizes = sizes = Sizes(design.heads, design.key_size or self.head_size, self.head_size)
        self.output_size, self.scan = sizes.heads * sizes.values, backend.scan(equations, sizes, reverse=False)
        self.weights = Parameter(1, sizes.total(equations.weights), is_bias=True)

        groups: dict[str, list[tuple[str, str]]] = {"convolved": [], "plain": [], "selected": [], "narrowed": []}
        for name, kind in equations.gates:
            if name in design.from_values:
                groups["narrowed" if kind == VALUES else "selected"].append((name, kind))
            else:
                groups["plain" if kind == NUMBER or name in design.not_convolved else "convolved"].append((name, kind))
        if not groups["convolved"]:
            raise ValueError(f"{equations.name} needs a gate along the keys or values that its convolution may reach")
        self.places = {name: (group, at) for group, own in groups.items() for name, at in sizes.columns(own).items()}
        total = {group: sizes.total(own) for group, own in groups.items()}
        self.convolved, rank = (
            ConvolutionMixer(backend, width, design, total["convolved"]),
            math.ceil(width / WIDTH_TO_RANK),
        )
        shapes = {
            "plain": (width, total["plain"]),
            "selected": (total["convolved"], total["selected"]),
            "narrow": (total["convolved"], rank if total["narrowed"] else 0),
            "narrowed": (rank, total["narrowed"]),
        }
        self.layers = {group: Dense(backend, *shape) for group, shape in shapes.items() if shape[1]}
        self.carried = self.convolved.carried + sizes.total(equations.states)

    def parameters(self) -> dict[str, Parameter]:
        named = self.convolved.parameters() | {"cell": self.weights}
        for group, layer in self.layers.items():
            named |= prefixed(f"{group}_gates", layer.parameters())
        return named

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        self.convolved.initialise(rng, init, horizon)
        for layer in self.layers.values():
            layer.initialise(rng, dense_init(init))
        values = matrix_cell_values(self.equations, self.sizes, rng, init, horizon)
        for name, (group, columns) in self.places.items():
            self.layers.get(group, self.convolved.dense).b.value[:, columns] = values[name]
        for name, columns in self.sizes.columns(self.equations.weights).items():
            self.weights.value[:, columns] = values[name]

    def numbers_held(self, steps: int, batch: int) -> int:
        gates, saved = self.sizes.total(self.equations.gates), 5 * self.output_size
        return batch * (steps * (2 * gates + saved + self.output_size) + 4 * self.carried)

    def forward(self, x: Array, layout: Layout, state: Array) -> Array:
        past, own = pieces(state, (self.convolved.carried, self.carried - self.convolved.carried), layout.batch)
        self.layout, self.z = layout, {"convolved": self.convolved.forward(x, layout, past)}
        sources = {"plain": x, "selected": self.z["convolved"], "narrow": self.z["convolved"]}
        for group, layer in self.layers.items():
            self.z[group] = layer.forward(self.z["narrow"] if group == "narrowed" else sources[group])
        y = (self.buffers.get if layout.lengths is None else self.buffers.zeros)("y", len(x), self.output_size)
        own = own.reshape(layout.batch, -1)
        self.scan.forward(self._gates(self.z), self.weights.value, layout.lengths, own, y, layout.learning)
        return y

    def _gates(self, groups: dict[str, Array]) -> list[Array]:
        return [groups[group][:, at] for group, at in (self.places[name] for name, _ in self.equations.gates)]

    def backward(self, dy: Array, dx: Array) -> None:
        dz, layers = dict(self.z), self.layers  # gradients take the gates' places, unless a layer still needs those
        if self.design.from_values:
            dz["convolved"] = self.buffers.zeros("d_convolved", *dz["convolved"].shape)
        d_state = self.buffers.zeros("d_state", self.layout.batch, self.sizes.total(self.equations.states))
        self.scan.backward(dy, d_state, self._gates(dz), self.weights.gradient)
        if self.layout.lengths is not None:
            real = self.buffers.copy("real", self.layout.real_steps().reshape(-1, 1))
            for group in {group for group, _ in self.places.values()}:
                self.backend.map(product, (dz[group], real), (dz[group],))
        if "narrowed" in layers:
            dz["narrow"] = self.buffers.get("d_narrow", *dz["narrow"].shape)
            layers["narrowed"].backward(dz["narrowed"], dz["narrow"])
        for group in ("selected", "narrow"):
            if group in layers:
                layers[group].backward(dz[group], dz["convolved"], add_dx=True)
        self.convolved.backward(dz["convolved"], dx)
        if "plain" in layers:
            layers["plain"].backward(dz["plain"], dx, add_dx=True)
