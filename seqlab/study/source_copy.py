"""A copy of a study and of the user's code in its results folder. It is run only by `seqlab compare` on that file."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tomli_w
from pydantic import BaseModel

from seqlab.options import FILES
from seqlab.own.files import execute, names_a_file
from seqlab.own.fingerprint import Fingerprint
from seqlab.study.file import CLASS_KEYS, Scope, Study

FOLDER = "source"
STUDY_FILE = f"{FOLDER}/study.toml"


class SourceCopy:
    def __init__(self, study: Study) -> None:
        self.files: dict[str, bytes] = {}
        self._places: dict[Path, str] = {}  # where in the copy each of the user's folders goes
        values = self._plain(study)
        # Once `--set` has replaced the columns or the rows, settings that lost their owner are let pass.
        replaced = {key: values[key] for key in ("architectures", "tasks") if key in study.replaced}
        if overrides := self._plain(study.overrides) | replaced:
            values["set"] = overrides
        self.files[STUDY_FILE] = tomli_w.dumps({"name": study.name} | values).encode()

    def _plain(self, value: Any, key: str = "") -> Any:
        """A value as TOML can hold it. Data files are not copied, so their paths are made absolute."""
        if isinstance(value, Scope):
            value = value.as_given()
        elif isinstance(value, BaseModel):
            value = dict(value)
        elif is_dataclass(value) and not isinstance(value, type):
            value = asdict(value)
        if isinstance(value, Mapping):
            return {name: self._plain(part, name) for name, part in value.items() if part is not None}
        if key == "mixers" and isinstance(value, str) and "," in value:
            value = [name.strip() for name in value.split(",")]
        if isinstance(value, list | tuple | range | np.ndarray):
            return [self._plain(part, key) for part in value]
        if key in CLASS_KEYS and (names_a_file(value) or inspect.isclass(value)):
            return self._with_its_code(value)
        if key in FILES:
            return str(Path(value).expanduser().resolve())
        value = value.item() if isinstance(value, np.generic) else value
        return value if isinstance(value, bool | int | float | str) else str(value)

    def _with_its_code(self, given: str | type) -> str:
        if isinstance(given, str):
            file, name = given.rsplit(":", 1) if ".py:" in given else (given, "")
            main, *helpers = execute(Path(file))
        else:
            home = inspect.getmodule(given)
            name = given.__name__
            if home is None or not _file_of(home).is_file():  # as in a notebook
                return f"{name}.py:{name}"
            main = home
            helpers = list(Fingerprint(given).modules.values())
        root = _file_of(main).parent
        place = self._places.setdefault(root, f"code-{len(self._places) + 1}/" if self._places else "")
        for path in map(_file_of, (main, *helpers)):
            if path.suffix == ".py" and path.is_relative_to(root):
                self.files[f"{FOLDER}/{place}{path.relative_to(root).as_posix()}"] = path.read_bytes()
        return f"{place}{_file_of(main).name}{':' * bool(name)}{name}"


def _file_of(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or "").resolve()
