"""What the owners of settings share: typed, frozen fields, and one-line errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from seqlab.arch.checks import known
from seqlab.errors import InputError
from seqlab.own.arguments import Argument

type Values = Mapping[str, Any]  # some settings by name, as a file or a command gives them
type Reasons = dict[str, str]  # for each setting that would do nothing, why

FILES = ("data", "valid_data", "test_data", "vectors")  # the settings that name a file

Size = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
File = Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]


def one_of(choices: Any, what: str) -> AfterValidator:
    return AfterValidator(lambda name: known(name.lower(), choices, what))


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with changes, which are not checked."""
        return self.model_copy(update=changes)


class Options(Frozen):
    """One owner's settings. A field with a description is a setting; the others are worked out."""

    arguments: tuple[Argument, ...] = ()  # of the constructor of a class, such as a user's cell: settings too

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        return {name: field.description for name, field in cls.model_fields.items() if field.description}

    def field_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.descriptions()}

    def argument_values(self) -> dict[str, Any]:
        return {argument.name: argument.value for argument in self.arguments}

    def with_fields(self, values: Values) -> Self:
        """With those of `values` that are its own, checked."""
        fields = {name: values[name] for name in self.descriptions() if name in values}
        with one_line_errors():
            return self.model_validate(dict(self) | fields)

    def with_arguments(self, values: Values) -> Self:
        return self.but(arguments=tuple(argument.given(values) for argument in self.arguments))


def refuse_unused(given: Values, unused: Reasons) -> None:
    for key in given:
        if key in unused:
            raise InputError(f"{key} would do nothing: {unused[key]}")


@contextmanager
def one_line_errors(prefix: str = "") -> Iterator[None]:
    """Turn pydantic's report into one line that names the first wrong key."""
    try:
        yield
    except ValidationError as report:
        error = report.errors()[0]
        key = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
        if error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            message = f"{key} is missing"
        else:
            message = f"{key}: {error['msg'].removeprefix('Input ').lower()}, not {error['input']!r}"
        raise InputError(prefix + message) from None
