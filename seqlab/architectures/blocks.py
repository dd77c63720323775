"""Residual blocks with mixers of the user's choice, taken in turn. Several mixers make a hybrid."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from seqlab.arch.backends import Backend, Buffers
from seqlab.arch.cells import CELLS, MATRIX_CELLS, Cell, MatrixCell
from seqlab.arch.cells.matrix import MixerDesign
from seqlab.arch.cells.matrix_equations import MatrixEquations, matrix_equations
from seqlab.arch.cells.traced import Equations, TracedCell, equations_of
from seqlab.arch.checks import blame, known
from seqlab.arch.mixers.attention import SelfAttention
from seqlab.arch.mixers.convolution import ConvolutionMixer
from seqlab.arch.mixers.matrix import MatrixMixer
from seqlab.arch.mixers.mixer import Mixer
from seqlab.arch.mixers.recurrent import RecurrentMixer
from seqlab.architectures.matrix_models import NegativeEigenvalues, built_in_cell
from seqlab.architectures.residual import AnyCell, ResidualArchitecture
from seqlab.datasets.task import TaskInterface
from seqlab.own.files import find_class, is_own
from seqlab.settings.options import Reasons, Size, Values

ATTENTION, SLIDING, CONVOLUTION = "attention", "sliding-attention", "convolution"
MIXERS = (ATTENTION, SLIDING, CONVOLUTION, *CELLS, *MATRIX_CELLS)
DELTA_RULES = ("deltanet", "gated-deltanet")


def _listed(mixers: Any) -> Any:
    return [name.strip() for name in mixers.split(",")] if isinstance(mixers, str) else mixers


def _traced(given: Any) -> Equations | MatrixEquations:
    cell = given
    if not isinstance(given, Cell | MatrixCell):
        make = find_class(
            given, lambda make: issubclass(make, Cell | MatrixCell), "subclass of Cell or MatrixCell"
        ).make
        try:
            cell = make()
        except Exception as error:
            raise ValueError(f"{make.__name__} cannot be made: {blame(error)}") from None
    return equations_of(cell) if isinstance(cell, Cell) else matrix_equations(cell)


class Blocks(ResidualArchitecture):
    name = "blocks"
    label = "Blocks"
    summary = "residual blocks with any mixers in turn: attention, a convolution, any cell, or a hybrid"

    mixers: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(
        ("gated-deltanet", SLIDING), min_length=1, description=f"a list of file.py:Class, {', '.join(MIXERS)}"
    )
    layers: int = Field(0, ge=0, le=1000, description="hidden layers, or blocks")
    window: Size = Field(16, description="how many of the latest inputs it sees")
    negative_eigenvalues: bool = NegativeEigenvalues

    own_cells: tuple[Equations, ...] = ()
    own_matrix_cells: tuple[MatrixEquations, ...] = ()

    def with_fields(self, values: Values) -> Self:
        """A user's cell is reduced to its equations, and goes by its class's name from then on."""
        if not isinstance(given := _listed(values.get("mixers")), list | tuple):
            return super().with_fields(values)
        names, own = [], dict[str, Equations | MatrixEquations]()
        for mixer in given:
            if isinstance(mixer, str) and not is_own(mixer):
                names.append(known(mixer.lower(), MIXERS, "mixer"))
                continue
            equations = _traced(mixer)
            if own.setdefault(equations.name, equations) != equations or equations.name in MIXERS:
                raise ValueError(f"two different mixers are named {equations.name}; rename one class")
            names.append(equations.name)
        blocks = self.but(
            own_cells=tuple(cell for cell in own.values() if isinstance(cell, Equations)),
            own_matrix_cells=tuple(cell for cell in own.values() if isinstance(cell, MatrixEquations)),
        )
        return super(Blocks, blocks).with_fields({**values, "mixers": names})

    def completed(self, task: Any) -> Self:
        if 0 < self.layers < len(self.mixers):
            raise ValueError(f"layers = {self.layers} leaves out some of the {len(self.mixers)} mixers")
        return super(Blocks, self.but(layers=self.layers or max(2, len(self.mixers)))).completed(task)

    def suggested_for(self, profile: str) -> Values:
        return {key: value for key, value in super().suggested_for(profile).items() if key != "layers"}

    def _cell(self, name: str) -> AnyCell | None:
        if name in DELTA_RULES:
            return built_in_cell(name, negative_eigenvalues=self.negative_eigenvalues)
        if name in MATRIX_CELLS:
            return built_in_cell(name)
        if name in CELLS:
            return CELLS[name]()
        own: dict[str, AnyCell] = {equations.name: TracedCell(equations) for equations in self.own_cells}
        return (own | {equations.name: equations for equations in self.own_matrix_cells}).get(name)

    def cells(self) -> list[AnyCell]:
        return [cell for cell in map(self._cell, self.mixers) if cell]

    def mixer(self, depth: int, backend: Backend, task: TaskInterface, scratch: Buffers) -> Mixer:
        name, stream = self.mixers[depth % len(self.mixers)], task.kind == "text"
        if isinstance(cell := self._cell(name), MatrixEquations):
            return MatrixMixer(backend, self.width, self.designed(cell.design), cell)
        if cell:
            return RecurrentMixer(backend, self.width, self.designed(MixerDesign()), cell)
        if name == CONVOLUTION:
            return ConvolutionMixer(backend, self.width, self.designed(MixerDesign(convolution=4, gate="silu")))
        window = self.window if name == SLIDING else task.length if stream else None
        return SelfAttention(
            backend, self.width, self.designed(MixerDesign(heads=4)), scratch, window=window, stream=stream
        )

    def unused_as_set(self) -> Reasons:
        matrices = any(isinstance(self._cell(name), MatrixEquations) for name in self.mixers if name != "lru")
        needs = {
            "window": SLIDING in self.mixers,
            "negative_eigenvalues": any(name in DELTA_RULES for name in self.mixers),
            "key_size": matrices,
            "heads": matrices or ATTENTION in self.mixers or SLIDING in self.mixers,
        }
        return {key: f"it means nothing to {', '.join(self.mixers)}" for key, needed in needs.items() if not needed}

    def identity(self) -> object:
        return super().identity(), repr(self.own_cells), repr(self.own_matrix_cells)
