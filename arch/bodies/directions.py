"""One direction of one recurrent layer: its weights and its time loop."""

from abc import ABC, abstractmethod

import numpy as np

from seqlab.arch.backends import Array, Backend, Buffers, CellWeights, Indices, Recurrence
from seqlab.arch.backends.staged import StagedRecurrence
from seqlab.arch.cells import Cell
from seqlab.arch.compiler.matrix_equations import MatrixEquations, has_keys, has_values
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.compiler.traced import TracedCell
from seqlab.arch.functions import total
from seqlab.arch.initialise import (
    bias_parameter,
    check_init,
    initialise_cell,
    matrix_cell_values,
    orthogonal,
    uniform,
)
from seqlab.arch.padding import Reordering
from seqlab.arch.parameters import Parameter

W, U, BIAS, V = range(4)  # places in CellWeights
NO_MATRICES = np.empty((0, 0))


class Direction(ABC):
    recurrence: Recurrence
    learnt: tuple[Parameter, Parameter, Parameter, Parameter]  # as in CellWeights
    state_axes: dict[str, dict[str, int]]  # of each state, for one sequence
    numbers_per_token: int  # that a forward and backward pass hold

    def __init__(self, hidden_size: int, layer: int, reverse: bool) -> None:
        self.name = f"l{layer}_reverse" if reverse else f"l{layer}"
        self.columns = slice(hidden_size, None) if reverse else slice(hidden_size)  # its half of the layer's output

    def parameters(self) -> dict[str, Parameter]:
        return {name: parameter for name, parameter in zip("WUbV", self.learnt) if parameter.size or name != "V"}

    @property
    def weights(self) -> CellWeights:
        first, second, bias, inner = self.learnt
        return CellWeights(first.value, second.value, bias.value, inner.value if inner.size else NO_MATRICES)

    @property
    def gradients(self) -> CellWeights:
        first, second, bias, inner = self.learnt
        return CellWeights(
            first.gradient, second.gradient, bias.gradient, inner.gradient if inner.size else NO_MATRICES
        )

    @abstractmethod
    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None: ...

    @abstractmethod
    def torch_sources(self) -> dict[str, tuple[int, Array]]:
        """Each of PyTorch's arrays, as (which of the weights it comes from, which columns)."""


class CellDirection(Direction):
    def __init__(self, backend: Backend, cell: Cell, input_size: int, hidden_size: int, layer: int, reverse: bool):
        super().__init__(hidden_size, layer, reverse)
        self.cell, self.hidden = cell, hidden_size
        if isinstance(cell, TracedCell) and cell.reductions:
            self.recurrence = StagedRecurrence(backend, cell, reverse)
        else:
            self.recurrence = backend.recurrence(cell, reverse)
        self.learnt = (
            Parameter(input_size, len(cell.input_gates) * hidden_size),
            Parameter(hidden_size, len(cell.state_gates) * hidden_size),
            bias_parameter(cell, hidden_size),
            Parameter(hidden_size, len(cell.matrices) * hidden_size),
        )
        self.state_axes = {name: {"hidden": hidden_size} for name in cell.states}
        staging = len(cell.biased) + len(cell.reductions) + 3 if cell.reductions else 0
        self.numbers_per_token = hidden_size * (len(cell.kept) + 2 + staging)

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        initialise_cell(self.cell, self.weights, rng, init, horizon)

    def torch_sources(self) -> dict[str, tuple[int, Array]]:
        cell = self.cell

        def columns(theirs: tuple[str, ...], ours: tuple[str, ...]) -> Array:
            starts = np.array([ours.index(gate) * self.hidden for gate in theirs], np.intp)
            return (starts[:, None] + np.arange(self.hidden)).ravel()

        return {
            "weight_ih": (W, columns(cell.input_gates, cell.reading_input)),
            "weight_hh": (U, columns(cell.state_gates, cell.reading_state)),
            "bias_ih": (BIAS, columns(cell.input_gates, cell.biased)),
            "bias_hh": (BIAS, columns(cell.state_gates, cell.biased)),
            **{f"weight_{name}": (BIAS, columns((name,), cell.biased)) for name in cell.unit_weights},
            **{f"weight_{name}": (V, columns((name,), cell.matrices)) for name in cell.matrices},
        }


class MatrixDirection(Direction):
    """Its bias vector has the gates' biases and then the cell's weights."""

    def __init__(
        self, backend: Backend, equations: MatrixEquations, input_size: int, sizes: Sizes, layer: int, reverse: bool
    ) -> None:
        super().__init__(sizes.heads * sizes.values, layer, reverse)
        self.equations, self.sizes = equations, sizes
        self.recurrence = ProjectedScan(backend, equations, sizes, reverse)
        gates = sizes.total(equations.gates)
        bias = Parameter(1, gates + sizes.total(equations.weights), is_bias=True)
        self.learnt = Parameter(input_size, gates), Parameter(1, 0), bias, Parameter(1, 0)
        self.state_axes = {name: {"heads": sizes.heads} for name, _ in equations.states}
        for name, kind in equations.states:
            self.state_axes[name] |= {"keys": sizes.keys} if has_keys(kind) else {}
            self.state_axes[name] |= {"values": sizes.values} if has_values(kind) else {}
        self.numbers_per_token = input_size + 2 * gates + 7 * sizes.heads * sizes.values

    def initialise(self, rng: np.random.Generator, init: str, horizon: int | None) -> None:
        check_init(init, self.equations)
        matrix, _, bias, _ = self.weights
        matrix[...] = (
            orthogonal(rng, *matrix.shape) if init == "orthogonal" else uniform(rng, matrix.shape, len(matrix))
        )
        bias[0] = np.concatenate(list(matrix_cell_values(self.equations, self.sizes, rng, init, horizon).values()))

    def torch_sources(self) -> dict[str, tuple[int, Array]]:
        gates = np.arange(self.sizes.total(self.equations.gates))
        sources = {"weight_ih": (W, gates), "bias_ih": (BIAS, gates)}
        for name, columns in self.sizes.columns(self.equations.weights).items():
            sources[f"weight_{name}"] = BIAS, len(gates) + np.arange(columns.start, columns.stop)
        return sources


class ProjectedScan:
    """A matrix cell as a `Recurrence`: z = x W + b for all steps at once, and then the scan."""

    def __init__(self, backend: Backend, equations: MatrixEquations, sizes: Sizes, reverse: bool) -> None:
        self.arguments = backend, equations, sizes, reverse
        self.backend = backend
        self.buffers = Buffers(backend)
        self.reverse = reverse
        self.scan = backend.scan(equations, sizes, reverse)
        self.gates = list(sizes.columns(equations.gates).values())
        self.output_size = sizes.heads * sizes.values

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ProjectedScan, self.arguments  # a copy leaves the last inputs behind

    def forward(self, weights: CellWeights, x: Array, lengths: Indices | None, state: Array, y: Array | None) -> None:
        self.W = weights.input
        self.padded = lengths is not None
        width = weights.input.shape[1]
        order = Reordering(self.backend, len(x) // len(state), len(state), lengths, reverse=False)
        self.x = order.read(x, self.buffers, "x")
        z = self.buffers.get("z", len(x), width)
        self.backend.matmul_then(total, self.x, self.W, weights.bias[:, :width], z)
        y = self.buffers.get("y", len(x), self.output_size) if y is None else y
        self.scan.forward([z[:, at] for at in self.gates], weights.bias[:, width:], lengths, state, y, learning=True)

    def backward(self, gradients: CellWeights, dy: Array | None, d_state: Array, dx: Array | None) -> None:
        backend = self.backend
        tokens = len(self.x)
        width = self.W.shape[1]
        dz = (self.buffers.zeros if self.padded else self.buffers.get)("dz", tokens, width)
        dy = self.buffers.zeros("y", tokens, self.output_size) if dy is None else dy
        self.scan.backward(dy, d_state, [dz[:, at] for at in self.gates], gradients.bias[:, width:])
        backend.matmul(self.x.T, dz, gradients.input)
        backend.matmul(self.buffers.ones(tokens), dz, gradients.bias[:, :width])
        if dx is not None:
            backend.matmul(dz, self.W.T, dx, add=self.reverse)
