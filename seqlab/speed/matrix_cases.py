"""The work that is timed for matrix cells."""

from typing import Any

import numpy as np

from seqlab.arch import Model
from seqlab.arch.backends import Array
from seqlab.arch.bodies.residual import ResidualBody
from seqlab.arch.cells.matrix import MATRIX
from seqlab.arch.compiler.matrix_equations import Declared, MatrixEquations
from seqlab.arch.compiler.matrix_parts import Sizes
from seqlab.arch.initialise import matrix_cell_values
from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.architectures.cell_spec import built_in_cell
from seqlab.settings.resolve import complete
from seqlab.settings.resolved import Settings
from seqlab.speed.cases import ADAM, Case, reference_model

# The matrix cells that `peers/matrix_forms.py` has. A cell needs no peer in order to be an architecture.
RACED = ("linear-attention", "gla", "mamba", "mamba2", "deltanet", "gated-deltanet", "mlstm", "lru")


def weights_by_name(declared: Declared, sizes: Sizes, row: Any) -> dict[str, Any]:
    """A cell's weights as the peers take them: (1, heads, 1, size), or (1, heads, 1, keys, values)."""
    columns = sizes.columns(declared)
    return {
        name: row[:, columns[name]].reshape(1, sizes.heads, 1, *((sizes.keys,) if kind == MATRIX else ()), -1)
        for name, kind in declared
    }


class ScanCase(Case):
    """From the gates' pre-activations to the output, and back to them and the cell's weights."""

    kind, title = "scan", "Forward and backward through a matrix cell's recurrence"
    axes = "time, batch, heads, head size"

    @property
    def equations(self) -> MatrixEquations:
        return built_in_cell(self.arch)

    @property
    def sizes(self) -> Sizes:
        """Mamba and the LRU have one head of all the values, and keep their own number of keys."""
        _, _, heads, size = self.shape
        design = self.equations.design
        return Sizes(1, design.key_size, heads * size) if design.heads == 1 else Sizes(heads, size, size)

    def arrays(self) -> tuple[dict[str, Array], Array, Array]:
        """The gates and dy, each (time, batch, heads, size); and the weights as one row."""
        rng = np.random.default_rng(0)
        sizes = self.sizes
        equations = self.equations
        starts = matrix_cell_values(equations, sizes, rng, "uniform", None)
        shape = (*self.shape[:2], sizes.heads)
        gates = {}
        for name, kind in equations.gates:
            gates[name] = rng.standard_normal((*shape, sizes.of_head(kind)), np.float32)
            gates[name] += starts[name].reshape(sizes.heads, -1)
        weights = np.concatenate([[], *(starts[name] for name, _ in equations.weights)])[None].astype(np.float32)
        return gates, rng.standard_normal((*shape, sizes.values), np.float32), weights

    def for_peers(self) -> tuple[dict[str, Array], Array]:
        """The gates and weights, and dy, in the order of axes that suits chunks."""
        gates, dy, weights = self.arrays()
        z = {name: np.ascontiguousarray(gate.transpose(1, 2, 0, 3)) for name, gate in gates.items()}
        named = weights_by_name(self.equations.weights, self.sizes, weights)
        return z | named, np.ascontiguousarray(dy.transpose(1, 2, 0, 3))


class BlocksCase(Case):
    """Two blocks on the copy task: a new batch, the loss, its gradient, clipping and Adam."""

    kind = "blocks"
    title = "A whole training step of a matrix-state model"
    axes = "time, batch, hidden"
    weighed = True
    ANSWERS = 10

    def settings(self) -> Settings:
        steps, batch, hidden = self.shape
        sizes = {"length": steps - 2 * self.ANSWERS, "symbols": self.ANSWERS, "batch": batch, "hidden": hidden}
        training = {"learning_rate": 0.001, "backend": self.backend} | ADAM
        return complete({"arch": self.arch, "task": "copy"} | sizes | training)


def weights_and_mixer(settings: Settings) -> tuple[dict[str, Array], MatrixMixer]:
    """A matrix-state model's initial weights, and its first mixer."""
    model = reference_model(settings)
    assert isinstance(model, Model) and isinstance(model.body, ResidualBody)
    mixer = model.body.mixers[0]
    assert isinstance(mixer, MatrixMixer)
    return {name: array.astype(np.float32) for name, array in model.weights().items()}, mixer
