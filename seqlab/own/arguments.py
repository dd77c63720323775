"""A class's constructor arguments, as settings."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Annotated, Any, Self, get_args, get_origin

from seqlab.errors import InputError

KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a word", tuple: "a list"}
ANY_KIND = "a number, a word, true, false or a list"


def _plain(value: Any) -> Any:
    """An argument as a value that can be stored, compared and written in a table."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    raise TypeError(f"{value!r} is not plain")


@dataclass(frozen=True)
class Argument:
    name: str
    value: Any
    expected: str = ANY_KIND
    required: bool = False
    description: str = ""

    def given(self, values: Mapping[str, Any]) -> Self:
        if self.name not in values:
            if self.required:
                raise InputError(f"the argument {self.name} has no default; give it, as in --set {self.name}=...")
            return self
        with suppress(TypeError):
            value = _plain(values[self.name])
            found = KINDS.get(type(value))
            if (
                value is None
                or self.expected in (ANY_KIND, found)
                or (self.expected, found) == (KINDS[float], KINDS[int])
            ):
                return replace(self, value=value, required=False)
        raise InputError(f"{self.name} must be {self.expected}, not {values[self.name]!r}")


def arguments_of(make: type, after: int = 0) -> tuple[Argument, ...]:
    """A constructor's arguments, but for the first `after`, which seqlab passes, and any whose default is code."""
    parameters = list(inspect.signature(make.__init__).parameters.values())[1 + after :]  # type: ignore[misc]
    arguments = []
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            continue
        annotation = parameter.annotation
        description = ""
        if get_origin(annotation) is Annotated:
            annotation, description = get_args(annotation)[0], str(get_args(annotation)[1])
        required = parameter.default is parameter.empty
        with suppress(TypeError):
            default = None if required else _plain(parameter.default)
            if annotation is parameter.empty:  # `scale=1` is no reason to refuse 0.5
                annotation = float if type(default) is int else type(default)
            arguments.append(Argument(parameter.name, default, KINDS.get(annotation, ANY_KIND), required, description))
    return tuple(arguments)
