"""seqlab measures how neural sequence architectures compare in memory, speed and accuracy."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqlab.errors import InputError

__version__ = "0.4.0"
__all__ = [
    "InputError",
    "compare",
    "describe",
    "explain",
    "export_model",
    "inspect",
    "load",
    "report",
    "show",
    "train",
    "train_again",
]

# In a checkout, arch/, datasets/ and reports/ lie beside this folder instead of inside it.
_here = Path(__file__).parent
if not (_here / "arch").is_dir():
    __path__.append(str(_here.parent))

if TYPE_CHECKING:
    from seqlab.api import compare, describe, explain, export_model, inspect, load, report, show, train, train_again


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `seqlab --help` imports nothing heavy.
    if name in __all__:
        return getattr(import_module("seqlab.api"), name)
    raise AttributeError(f"module 'seqlab' has no attribute {name!r}")
