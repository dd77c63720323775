"""The settings that say what the task is, rather than how it is learnt."""

import codecs
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from seqlab.arch.checks import known
from seqlab.datasets.jobs.language import UNITS
from seqlab.datasets.readers import Hints
from seqlab.errors import InputError
from seqlab.jobs import KINDS
from seqlab.options import Amount, File, Options, Size, Values, one_of

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
QUOTES = {"double": '"', "single": "'", "none": "none"}


def _character(names: dict[str, str]) -> BeforeValidator:
    """Itself, or its name, which needs no quoting in a shell."""
    return BeforeValidator(
        lambda given: (
            given
            if isinstance(given, str) and len(given) == 1 and not given.isalnum()
            else names[known(str(given).lower(), names, "character")]
        )
    )


def _encoding(given: object) -> str:
    try:
        "".encode(str(given))
    except LookupError:
        raise InputError(f"unknown encoding {given!r}; try cp1252, latin-1, shift_jis or gb18030") from None
    return codecs.lookup(str(given)).name.removesuffix("-sig")


def _names(given: object) -> object:
    return given if isinstance(given, list | tuple) else [name.strip() for name in str(given).split(",")]


def _joined(given: object) -> str:
    return ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)


Column = Annotated[str, BeforeValidator(str)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_names)]


class TaskSettings(Options):
    task: str | None = Field(None, description="a task, a corpus or file.py:Class; or give data")
    length: Size = Field(50, description="the lag; for text the steps of truncated BPTT; for a series the window")
    test_lengths: tuple[Size, ...] = Field((), description="other lags at which to score the trained model")
    solved_at: Amount | None = Field(None, description="the score that counts as solved; with 0, runs go on to the end")
    unit: Annotated[str, one_of(UNITS, "unit")] | None = Field(None, description="a text's tokens: char or word")
    horizon: Size = Field(1, description="how many values of a series are forecast")

    data: File | None = Field(None, description="a file of your own")
    valid_data: File | None = Field(None, description="your own validation split")
    test_data: File | None = Field(None, description="your own test split")
    split_seed: int = Field(0, ge=0, description="fixes which examples are held out")
    kind: Annotated[str, one_of(KINDS, "kind")] | None = Field(None, description="the file's job: " + ", ".join(KINDS))
    text_column: Column | None = Field(None, description="a name, or a number from 1")
    label_column: Column | None = Field(None, description="the labels, tags or targets, or the series to forecast")
    id_column: Column | None = Field(None, description="the column that tells several series or sequences apart")
    time_column: Annotated[str, BeforeValidator(_joined)] | None = Field(
        None, description="the column of dates or times; or several, as in Year,Month"
    )
    group_column: Column | None = Field(None, description="a person or the like, to keep on one side of the split")
    sheet: Column | None = Field(None, description="of a workbook: its name, or a number from 1")
    columns: Columns = Field((), description="the only columns to read")
    ignore: Columns = Field((), description="columns to pass over")
    header: bool | None = Field(None, description="whether the first row names the columns")
    decimal: Literal[".", ","] | None = Field(None, description="the decimal mark")

    separator: Annotated[str, _character(SEPARATORS)] | None = Field(
        None, description="between cells: " + ", ".join(SEPARATORS)
    )
    quote: Annotated[str, _character(QUOTES)] | None = Field(None, description="round a cell: " + ", ".join(QUOTES))
    encoding: Annotated[str, BeforeValidator(_encoding)] | None = Field(
        None, description="if the file is not in Unicode"
    )

    code: str | None = None  # the fingerprint of a user's class
    checksum: str | None = None  # of the data when the run was planned; it is never run on any other

    @property
    def hints(self) -> Hints:
        return Hints(**{name: getattr(self, name) for name in Hints.__annotations__})


def reading_settings(given: Values, allowed: tuple[str, ...]) -> TaskSettings:
    """The settings of a command that only reads a file."""
    for key in given:
        if key not in allowed:
            raise InputError(f"{key} would do nothing: this command's only settings are {', '.join(allowed)}")
    return TaskSettings().with_fields(given)
