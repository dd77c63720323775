"""Find a user's class, given as `file.py:Name` or as itself, and take it to other processes."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from seqlab.arch.checks import known
from seqlab.errors import InputError
from seqlab.own.fingerprint import Fingerprint


@dataclass(frozen=True)
class OwnClass:
    make: Any
    helpers: tuple[ModuleType, ...] = ()

    def pickled(self) -> bytes:
        """With its code, for a worker that cannot import it."""
        with _importable(self.helpers):
            modules = Fingerprint(self.make).modules | {module.__name__: module for module in self.helpers}
            try:
                for module in modules.values():
                    cloudpickle.register_pickle_by_value(module)
                return cloudpickle.dumps(self.make)
            except (TypeError, cloudpickle.pickle.PicklingError) as error:
                raise InputError(f"{self.make.__name__} cannot be sent to a worker process: {error}") from None
            finally:
                for module in modules.values():
                    cloudpickle.unregister_pickle_by_value(module)


OWN_CODE: dict[str, OwnClass] = {}  # by the fingerprint that settings carry as `code`


def register(found: OwnClass) -> str:
    with _importable(found.helpers):
        code = Fingerprint(found.make).checksum
    OWN_CODE[code] = found
    return code


@contextmanager
def _importable(modules: Iterable[ModuleType]) -> Iterator[None]:
    absent = {module.__name__: module for module in modules if module.__name__ not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


def names_a_file(value: Any) -> bool:
    return isinstance(value, str) and (".py:" in value or value.endswith(".py"))


def is_own(value: Any) -> bool:
    return names_a_file(value) or not isinstance(value, str)


def is_torch_module(make: type) -> bool:
    return "torch" in sys.modules and issubclass(make, sys.modules["torch"].nn.Module)


def execute(path: Path) -> list[ModuleType]:
    """The file's module and the helpers beside it that it imports, all read afresh, so that an edit takes effect."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    module = ModuleType(f"_seqlab_own_{path.stem}")
    folder = path.resolve().parent
    module.__file__ = str(path.resolve())
    loaded = set(sys.modules)
    bytecode = sys.dont_write_bytecode
    sys.modules[module.__name__] = module
    sys.dont_write_bytecode = True  # cached bytecode can miss a quick edit
    sys.path.insert(0, str(folder))
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == module.__file__
        ]
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}") from None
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


def find_class(given: Any, fits: Callable[[type], bool], what: str) -> OwnClass:
    """`fits` says whether a class is a `what`."""
    if isinstance(given, OwnClass):
        return given
    modules: list[ModuleType] = []
    if isinstance(given, str):
        file, name = given.rsplit(":", 1) if ".py:" in given else (given, "")
        modules = execute(Path(file))
        classes = {key: value for key, value in vars(modules[0]).items() if inspect.isclass(value)}
        defined_here = [
            key for key, make in classes.items() if fits(make) and not make.__module__.startswith(("seqlab.", "torch."))
        ]
        if not name and len(defined_here) != 1:
            raise InputError(
                f"{file} defines {len(defined_here)} classes that are a {what}; name one, as in {file}:MyClass"
            )
        if name and not classes:
            raise InputError(f"{file} defines no class")
        given = classes[known(name or defined_here[0], classes, "class")]
    if not (inspect.isclass(given) and fits(given)):
        shown = given.__name__ if inspect.isclass(given) else f"an instance of {type(given).__name__}"
        raise InputError(f"expected a name or a {what}, not {shown}")
    if inspect.isabstract(given):
        raise InputError(f"{given.__name__} needs a method named {', '.join(given.__abstractmethods__)}")  # type: ignore[attr-defined]
    return OwnClass(given, tuple(modules))
