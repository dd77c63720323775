"""The architectures. To add one, write its file here and name the file in `FILES`."""

import sys
from importlib import import_module
from typing import Any

from seqlab.arch import Cell, MatrixCell
from seqlab.arch.checks import known
from seqlab.architectures.base import Architecture
from seqlab.architectures.own_cell import OwnCell, OwnMatrixCell
from seqlab.architectures.own_module import OwnModule
from seqlab.own.files import find_class, is_own

FILES = (
    "ffnn",
    "rnn",
    "lstm",
    "gru",
    "peephole",
    "indrnn",
    "mingru",
    "slstm",
    "deep_rnn",
    "stack_rnn",
    "transformer",
    "tcn",
    "matrix_models",
    "blocks",
    "encoder_decoder",
    "rnn_lu",
    "hlbl",
    "linear",
    "kn5",
    "hmm",
    "majority",
)


def _defined_in(file: str) -> list[Architecture]:
    module = import_module(f"{__name__}.{file}")
    classes = [value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__]
    architectures = [make for make in classes if isinstance(make, type) and issubclass(make, Architecture)]
    return [make.model_construct() for make in architectures if "name" in vars(make)]


ARCHITECTURES = {architecture.name: architecture for file in FILES for architecture in _defined_in(file)}


def _is_module(make: type) -> bool:
    return "torch" in sys.modules and issubclass(make, sys.modules["torch"].nn.Module)


def find_architecture(given: Any) -> Architecture:
    """`given` is a name, `file.py:Class`, a user's class, or a cell. The settings are at their defaults."""
    if isinstance(given, Architecture):
        return given
    if isinstance(given, Cell):
        return OwnCell.of_instance(given)
    if isinstance(given, MatrixCell):
        return OwnMatrixCell.of_instance(given)
    if not is_own(given):
        return ARCHITECTURES[known(given.lower(), ARCHITECTURES, "architecture")]
    what = "subclass of Cell, MatrixCell or torch.nn.Module"
    found = find_class(given, lambda make: issubclass(make, Cell | MatrixCell) or _is_module(make), what)
    if _is_module(found.make):
        return OwnModule.of(found)
    return OwnMatrixCell.of(found) if issubclass(found.make, MatrixCell) else OwnCell.of(found)
