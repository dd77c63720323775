"""Users' own cells and tasks, given as `file.py:Name` or as a class."""

import hashlib
import inspect
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from seqlab.arch.cells import Cell
from seqlab.arch.cells.traced import equations_of
from seqlab.arch.checks import known
from seqlab.datasets import SyntheticTask
from seqlab.datasets.custom import checked_task, task_checksum


@dataclass(frozen=True)
class OwnTask:
    make: type[SyntheticTask]
    helpers: tuple[ModuleType, ...]

    def pickled(self) -> bytes:
        """With its code, for a worker that cannot import it."""
        modules = {module.__name__: module for module in self.helpers}
        home = sys.modules.get(self.make.__module__)
        if home and not self.make.__module__.startswith("seqlab."):
            modules[home.__name__] = home
        absent = modules.keys() - sys.modules.keys()
        sys.modules.update({name: modules[name] for name in absent})
        try:
            for module in modules.values():
                cloudpickle.register_pickle_by_value(module)
            return cloudpickle.dumps(self.make)
        finally:
            for module in modules.values():
                cloudpickle.unregister_pickle_by_value(module)
            for name in absent:
                del sys.modules[name]


OWN_TASKS: dict[str, OwnTask] = {}  # by the checksum that a run's settings carry as `task_code`


def names_a_file(value: Any) -> bool:
    return isinstance(value, str) and (".py:" in value or value.endswith(".py"))


def _execute(path: Path) -> list[ModuleType]:
    """The file's module and the helpers beside it that it imports, all read afresh, so that an edit takes effect."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    module, folder = ModuleType(f"_seqlab_own_{path.stem}"), path.resolve().parent
    module.__file__ = str(path.resolve())
    loaded, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.modules[module.__name__], sys.dont_write_bytecode = module, True  # cached bytecode can miss a quick edit
    sys.path.insert(0, str(folder))
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == module.__file__
        ]
        raise ValueError(f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        new = [name for name in sys.modules.keys() - loaded if _lies_in(sys.modules[name], folder)]
        modules = [sys.modules.pop(name) for name in sorted(new, key=lambda name: (name != module.__name__, name))]
    return modules


def _lies_in(module: ModuleType, folder: Path) -> bool:
    top = module.__name__.partition(".")[0]
    file = Path(getattr(module, "__file__", None) or "/")
    return top != "seqlab" and (file.parent == folder or file.is_relative_to(folder / top))


def _find(given: Any, base: type) -> tuple[Any, list[ModuleType]]:
    modules: list[ModuleType] = []
    if isinstance(given, str):
        file, name = given.rsplit(":", 1) if ".py:" in given else (given, "")
        modules = _execute(Path(file))
        classes = {
            key: value for key, value in vars(modules[0]).items() if inspect.isclass(value) and issubclass(value, base)
        }
        own = [key for key, value in classes.items() if not value.__module__.startswith("seqlab.")]
        if not own or (not name and len(own) > 1):
            raise ValueError(f"{file} defines {len(own)} subclasses of {base.__name__}; name one, as in {file}:MyClass")
        given = classes[known(name or own[0], own, "class")]
    if not (isinstance(given, base) or (inspect.isclass(given) and issubclass(given, base))):
        raise ValueError(f"expected a name or a subclass of {base.__name__}, not {given!r}")
    if inspect.isclass(given) and inspect.isabstract(given):
        raise ValueError(f"{given.__name__} needs a method named {', '.join(given.__abstractmethods__)}")  # type: ignore[attr-defined]
    return given, modules


def resolve(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with a user's cell replaced by its equations and a user's task by its checksum."""
    values = dict(given)
    arch, task = values.get("arch", ""), values.get("task") or ""
    if names_a_file(arch) or isinstance(arch, type | Cell):
        cell, _ = _find(arch, Cell)
        try:
            instance = cell if isinstance(cell, Cell) else cell()
        except TypeError as error:
            raise ValueError(f"{error}; give every argument a default, or pass an instance") from None
        equations = equations_of(instance)
        values |= {"arch": equations.name.lower(), "cell": equations}
    if names_a_file(task) or isinstance(task, type):
        make, modules = _find(task, SyntheticTask)
        sample = checked_task(make)
        sources = b"".join(Path(module.__file__ or "").read_bytes() for module in modules)
        code = hashlib.sha256(sources + task_checksum(sample).encode()).hexdigest()[:16]
        OWN_TASKS[code] = OwnTask(make, tuple(modules))
        values |= {"task": sample.name, "task_code": code}
    return values
