"""A stack of one recurrent cell, ours or a user's."""

from typing import Self

from pydantic import Field

from seqlab.arch import RecurrentBody
from seqlab.arch.backends import Backend
from seqlab.arch.bodies.segments import RECOMPUTE_ABOVE
from seqlab.arch.cells import Cell
from seqlab.arch.initialise import inits_for
from seqlab.architectures.cell_spec import CellSpec
from seqlab.architectures.network import Bidirectional, Layers, NetworkArchitecture
from seqlab.datasets.task import TaskInterface
from seqlab.options import Reasons, Values

# What `seqlab train` uses, for a cell with a forget gate and for one without. Chosen on validation data.
GATED: dict[str, Values] = {
    "memory": {"init": "chrono", "learning_rate": 0.02},
    "parity": {"init": "uniform"},
    "copying": {"learning_rate": 0.03},
    "text": {"learning_rate": 0.02},
    "word": {"learning_rate": 0.006},
    "ptb": {"layers": 2, "tied": True, "dropout": 0.2, "decay": 0.1, "epochs": 7},
    "classification": {"learning_rate": 0.007},
    "tagging": {"learning_rate": 0.01, "bidirectional": True},
    "longer": {"init": "uniform", "learning_rate": 0.01},
    "mqar": {"init": "uniform", "learning_rate": 0.01},
    "frames": {"learning_rate": 0.01},
    "sequences": {"init": "chrono", "learning_rate": 0.01},
    "forecasting": {"learning_rate": 0.015},
    "translation": {"learning_rate": 0.005},
}
UNGATED: dict[str, Values] = {
    "memory": {"init": "orthogonal", "learning_rate": 0.002},
    "mackey-glass": {"init": "orthogonal", "learning_rate": 0.003},
    "parity": {"init": "orthogonal", "learning_rate": 0.003},
    "copying": {"init": "orthogonal", "learning_rate": 0.002},
    "text": {"learning_rate": 0.012},
    "word": {"learning_rate": 0.004},
    "classification": {"learning_rate": 0.005},
    "tagging": {"learning_rate": 0.008},
    "sequences": {"init": "orthogonal", "learning_rate": 0.002},
    "forecasting": {"init": "orthogonal", "learning_rate": 0.005},
    "translation": {"learning_rate": 0.005},
}
# What only `seqlab train` adds for a built-in cell.
SUGGESTED_ALONE: dict[str, dict[str, Values]] = {
    "rnn": {"memory": {"init": "identity"}},
    "indrnn": {"memory": {"layers": 2}, "copying": {"learning_rate": 0.005}},  # units of one layer never meet
}


class RecurrentArchitecture(NetworkArchitecture):
    layers: Layers = 1
    bidirectional: Bidirectional = False
    recompute_above: int = Field(
        RECOMPUTE_ABOVE, ge=0, description="bytes of activations from which BPTT recomputes them"
    )

    spec: CellSpec

    def cell(self) -> Cell:
        cell = self.spec.cell()
        assert isinstance(cell, Cell)
        return cell

    def with_arguments(self, values: Values) -> Self:
        spec = self.spec.with_arguments(values)
        return self.but(spec=spec, arguments=spec.arguments)

    def identity(self) -> object:
        return super().identity(), self.spec.identity()

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> RecurrentBody:
        return RecurrentBody(
            backend,
            self.cell(),
            input_size,
            hidden_size=self.width,
            num_layers=self.layers,
            bidirectional=self.bidirectional,
            dropout=self.dropout,
            recompute_above=self.recompute_above,
        )

    def decoder_cell(self) -> Cell:
        return super().decoder_cell() if self.cell().reductions else self.cell()

    def initialisations(self) -> dict[str, Values]:
        return {init: self.spec.init_arguments().get(init, {}) for init in inits_for(self.cell())}

    def distinct_initialisations(self) -> list[str]:
        """Without a recurrent matrix, identity initialisation is the same as orthogonal."""
        return [init for init in self.initialisations() if init != "identity" or self.cell().state_gates]

    def suggested_for(self, profile: str, alone: bool) -> Values:
        family = GATED if self.cell().forget_gate else UNGATED
        by_name = SUGGESTED_ALONE.get(self.spec.name, {}) if alone and self.spec.is_built_in else {}
        return {**family.get(profile, {}), **self.suggested.get(profile, {}), **by_name.get(profile, {})}

    def unused_as_set(self) -> Reasons:
        return {"recompute_above": "a bidirectional network keeps all its activations"} if self.bidirectional else {}

    def for_wider_numbers(self, factor: int) -> Self:
        return self.but(recompute_above=factor * self.recompute_above)
