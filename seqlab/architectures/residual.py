"""The base of architectures that are residual blocks around cells or other mixers."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Self, TypeAlias

from pydantic import Field

from seqlab.arch.backends import Backend, Buffers
from seqlab.arch.bodies.residual import WIDENING, ResidualBody
from seqlab.arch.cells import Cell
from seqlab.arch.cells.matrix import GATES, MixerDesign
from seqlab.arch.cells.matrix_equations import MatrixEquations
from seqlab.arch.initialise import inits_for
from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.arch.mixers.mixer import Mixer
from seqlab.architectures.network import Layers, NetworkArchitecture
from seqlab.datasets.task import TaskInterface
from seqlab.settings.options import Values, one_of

AnyCell: TypeAlias = Cell | MatrixEquations
MOST_TAPS, MOST_KEYS = 64, 1024


class ResidualArchitecture(NetworkArchitecture):
    """A setting that is left out is as in each mixer's own paper."""

    suggested = {
        "memory": {"learning_rate": 0.005},
        "mqar": {"learning_rate": 0.003},
        "text": {"learning_rate": 0.01},
        "word": {"learning_rate": 0.002},
        "classification": {"learning_rate": 0.002, "layers": 1, "dropout": 0.3},
        "tagging": {"learning_rate": 0.003, "dropout": 0.2, "ahead": 2},
        "forecasting": {"layers": 1},
        "translation": {"learning_rate": 0.005, "layers": 1},
    }

    layers: Layers = 2
    heads: int | None = Field(None, ge=1, le=256, description="heads of attention or of a matrix state")
    key_size: int | None = Field(None, ge=1, le=MOST_KEYS, description="keys of a head: the rows of its state")
    convolution: int | None = Field(None, ge=0, le=MOST_TAPS, description="taps of a mixer's short convolution, or 0")
    output_gate: Annotated[str, one_of(GATES, "output gate")] | None = Field(None, description=", ".join(GATES))
    widening: int = Field(WIDENING, ge=0, le=64, description="a block's FFNN, as a multiple of its width; 0 is none")

    @abstractmethod
    def cells(self) -> list[AnyCell]:
        """Those among its mixers."""

    def mixer(self, depth: int, backend: Backend, task: TaskInterface, scratch: Buffers) -> Mixer:
        (cell,) = self.cells()
        assert isinstance(cell, MatrixEquations)
        return MatrixMixer(backend, self.width, self.designed(cell.design), cell)

    def designed(self, usual: MixerDesign) -> MixerDesign:
        given = {
            "heads": self.heads,
            "key_size": self.key_size,
            "convolution": self.convolution,
            "gate": self.output_gate,
        }
        return replace(usual, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]

    def body(self, backend: Backend, input_size: int, task: TaskInterface) -> ResidualBody:
        scratch = Buffers(backend)
        mixers = [self.mixer(depth, backend, task, scratch) for depth in range(self.layers)]
        return ResidualBody(backend, input_size, self.width, mixers, widening=self.widening, dropout=self.dropout)

    def smallest(self) -> Self:
        """A matrix cell is compiled for the size of its heads, so that has to stay."""
        return self.but(embedding=self.embedding and (self.hidden if self.tied else 1), vectors=None)

    def initialisations(self) -> dict[str, Values]:
        return {init: {} for cell in (None, *self.cells()) for init in inits_for(cell)}

    def distinct_initialisations(self) -> list[str]:
        """Orthogonal matrices matter little where none of them is recurrent."""
        recurrent = any(isinstance(cell, Cell) and cell.state_gates for cell in self.cells())
        return [init for init in self.initialisations() if recurrent or init not in ("orthogonal", "identity")]
