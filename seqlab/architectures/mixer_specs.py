"""Which mixers a residual model can have: attention, a convolution, any cell, or a PyTorch module."""

from typing import Annotated, Any, Literal

from pydantic import Field

from seqlab.arch import Cell, MatrixCell, MixerDesign
from seqlab.arch.checks import known
from seqlab.arch.compiler.matrix_equations import MatrixEquations
from seqlab.architectures.cell_spec import BUILT_IN, CellSpec
from seqlab.architectures.module_spec import ModuleSpec
from seqlab.options import Options
from seqlab.own.files import find_class, is_own, is_torch_module

ATTENTION, SLIDING, CONVOLUTION = "attention", "sliding-attention", "convolution"
LAYER_DESIGNS = {
    ATTENTION: MixerDesign(positions="rotary"),
    SLIDING: MixerDesign(positions="rotary"),
    CONVOLUTION: MixerDesign(convolution=4, output_gate="silu"),
}
MIXERS = (*LAYER_DESIGNS, *BUILT_IN)


class LayerSpec(Options):
    """A mixer that is neither a cell nor a module."""

    kind: Literal["layer"] = "layer"
    name: str

    def identity(self) -> object:
        return self.name


type MixerSpec = Annotated[LayerSpec | CellSpec | ModuleSpec, Field(discriminator="kind")]


def find_own(given: Any) -> CellSpec | ModuleSpec:
    """`given` is `file.py:Class`, a user's class, or a cell."""
    if isinstance(given, Cell | MatrixCell):
        return CellSpec.of_instance(given)
    what = "subclass of Cell, MatrixCell or torch.nn.Module"
    found = find_class(given, lambda make: issubclass(make, Cell | MatrixCell) or is_torch_module(make), what)
    return ModuleSpec.of_class(found) if is_torch_module(found.make) else CellSpec.of_class(found)


def find_mixer(given: Any) -> MixerSpec:
    if is_own(given):
        return find_own(given)
    name = known(given.lower(), MIXERS, "mixer")
    return CellSpec.built_in(name) if name in BUILT_IN else LayerSpec.model_construct(name=name)


def is_attention(spec: MixerSpec) -> bool:
    return isinstance(spec, LayerSpec) and spec.name != CONVOLUTION


def matrix_cell_of(spec: MixerSpec) -> MatrixEquations | None:
    cell = spec.cell() if isinstance(spec, CellSpec) else None
    return cell if isinstance(cell, MatrixEquations) else None


def usual_design(spec: MixerSpec) -> MixerDesign:
    if isinstance(spec, LayerSpec):
        return LAYER_DESIGNS[spec.name]
    return cell.design if (cell := matrix_cell_of(spec)) else MixerDesign()
