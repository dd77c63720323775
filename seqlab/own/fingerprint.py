"""A checksum of a class as it is in memory: its code, and the helpers and constants that the code can reach.

It works for a class from a notebook, which has no file to read, and it ignores comments and line numbers.
"""

import dis
import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from seqlab.errors import LIBRARY_FOLDERS

PLAIN = (type(None), bool, int, float, complex, str, bytes, range, Path, np.generic)
BOOKKEEPING = ("__module__", "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")


class Fingerprint:
    def __init__(self, make: type) -> None:
        self.modules: dict[str, ModuleType] = {}  # the user's own that it reaches
        self._home = make.__module__.partition(".")[0]
        self._hash = hashlib.sha256()
        self._seen = dict[int, Any]()
        self._sources: set[Path] = set()
        self._add(make)
        self.checksum = self._hash.hexdigest()[:16]

    def _is_library(self, module_name: str | None) -> bool:
        top = (module_name or "builtins").partition(".")[0]
        if top in ("seqlab", "torch", *sys.stdlib_module_names):
            return True
        module = sys.modules.get(module_name or "")
        file = Path(getattr(module, "__file__", None) or "")
        if top != self._home and any(file.is_relative_to(folder) for folder in LIBRARY_FOLDERS):
            return True
        if module and top != "__main__":
            self.modules[module.__name__] = module
        return False

    def _write(self, *facts: object) -> None:
        self._hash.update(repr(facts).encode())

    def _add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the code in hand uses: of a module, only they matter."""
        if isinstance(value, PLAIN):
            self._write(value)
        elif isinstance(value, tuple | set | frozenset):
            self._write(len(value))
            for part in value if isinstance(value, tuple) else sorted(value, key=repr):
                self._add(part, names)
        elif isinstance(value, ModuleType):
            self._add_module(value, names)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not used again
            self._add_object(value)

    def _add_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        if self._is_library(module.__name__):
            return self._write(module.__name__, vars(module).get("__version__"))
        for name in names:
            if name in vars(module):
                self._add((name, vars(module)[name]), tuple(other for other in names if other != name))

    def _add_imports(self, code: CodeType) -> None:
        """What a function imports only when it is called is not in memory yet, so its source stands for it."""
        for path in _imported_files(code):
            if path not in self._sources:
                self._sources.add(path)
                with suppress(SyntaxError):  # importing it will say so
                    self._add(compile(path.read_bytes(), str(path), "exec"))

    def _add_object(self, value: Any) -> None:
        if isinstance(value, type | FunctionType) and self._is_library(value.__module__):
            self._write(value.__module__, value.__qualname__)
        elif isinstance(value, type):
            members = tuple(item for item in vars(value).items() if item[0] not in BOOKKEEPING)
            self._add((value.__name__, value.__bases__, members))
        elif isinstance(value, FunctionType):
            names = _names(value.__code__)
            reached = tuple(value.__globals__[name] for name in names if name in value.__globals__)
            closed = tuple(cell.cell_contents for cell in value.__closure__ or ())
            self._add((value.__code__, value.__defaults__, value.__kwdefaults__, reached, closed), names)
        elif isinstance(value, CodeType):
            self._add((value.co_code, value.co_names, value.co_consts))
            self._add_imports(value)
        elif isinstance(value, list | dict):
            self._add(tuple(value.items() if isinstance(value, dict) else value))
        elif isinstance(value, np.ndarray) and value.dtype != object:
            self._write(value.shape, value.dtype)
            self._hash.update(value.tobytes())
        elif isinstance(value, property):
            self._add(value.fget)
        elif isinstance(value, functools.partial | functools.cached_property):
            self._add((value.func, getattr(value, "args", ()), getattr(value, "keywords", None)))
        elif isinstance(value, MethodType):
            self._add((value.__func__, value.__self__))
        elif hasattr(value, "__wrapped__"):  # a static method, or a cached or compiled function
            self._add(value.__wrapped__)
        elif hasattr(value, "tolist"):  # a tensor
            self._write(value.tolist())
        elif not self._is_library(type(value).__module__):
            self._add((type(value), getattr(value, "__dict__", None)))
        else:
            self._write(re.sub(r"0x[0-9a-fA-F]+", "", repr(value)))


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return tuple(dict.fromkeys((*code.co_names, *inner)))


def _imported_files(code: CodeType) -> Iterator[Path]:
    """The user's own source files that an `import` in this code could reach."""
    beside = Path(code.co_filename).parent
    for name in (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"):
        top = name.partition(".")[0]
        if not top:  # from . import helper
            yield from sorted(beside.glob("*.py"))
        elif top != "seqlab" and (spec := PathFinder.find_spec(top, [str(beside), *sys.path])):
            for place in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
                if not any(map(place.is_relative_to, LIBRARY_FOLDERS)):
                    files = sorted(place.rglob("*.py")) if place.is_dir() else [place]
                    yield from (file for file in files if file.suffix == ".py")
