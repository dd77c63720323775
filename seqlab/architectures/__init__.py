"""The architectures. Every cell in `arch/cells/` is one. To add another, write its file here and name it in `FILES`."""

from importlib import import_module
from typing import Any

from seqlab.arch import MatrixCell
from seqlab.arch.cells import MATRIX_CELLS
from seqlab.arch.checks import known
from seqlab.architectures.base import Architecture
from seqlab.architectures.cell_spec import BUILT_IN, CellSpec
from seqlab.architectures.mixer_specs import find_own
from seqlab.architectures.module_spec import ModuleSpec
from seqlab.architectures.of_cell import architecture_of
from seqlab.architectures.own_module import OwnModule
from seqlab.own.files import OWN_CODE, is_own

FILES = (
    "transformer",
    "blocks",
    "tcn",
    "ffnn",
    "deep_rnn",
    "stack_rnn",
    "encoder_decoder",
    "rnn_lu",
    "hlbl",
    "linear",
    "trees",
    "kn5",
    "hmm",
    "majority",
)


def _defined_in(file: str) -> list[Architecture]:
    module = import_module(f"{__name__}.{file}")
    classes = [value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__]
    architectures = [make for make in classes if isinstance(make, type) and issubclass(make, Architecture)]
    return [make.model_construct().with_arguments({}) for make in architectures if "name" in vars(make)]


ARCHITECTURES: dict[str, Architecture] = {
    name: architecture_of(CellSpec.built_in(name), is_matrix=name in MATRIX_CELLS) for name in BUILT_IN
}
ARCHITECTURES |= {architecture.name: architecture for file in FILES for architecture in _defined_in(file)}


def find_architecture(given: Any) -> Architecture:
    """`given` is a name, `file.py:Class`, a user's class, or a cell. The settings are at their defaults."""
    if isinstance(given, Architecture):
        return given
    if not is_own(given):
        return ARCHITECTURES[known(given.lower(), ARCHITECTURES, "architecture")]
    spec = find_own(given)
    if isinstance(spec, ModuleSpec):
        return OwnModule.of(spec)
    make = OWN_CODE[spec.code].make if spec.code else type(given)
    return architecture_of(spec, is_matrix=issubclass(make, MatrixCell))
