"""The settings that say what the task is, rather than how it is learnt."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from seqlab.datasets.jobs.language import UNITS
from seqlab.datasets.readers import KINDS, Hints
from seqlab.settings.options import Amount, File, Options, Size, Values, one_of

Column = Annotated[str, BeforeValidator(str)]


class TaskSettings(Options):
    task: str | None = Field(None, description="a task, a corpus or file.py:Class; or give data")
    length: Size = Field(50, description="the lag; for text the steps of truncated BPTT; for a series the window")
    test_lengths: tuple[Size, ...] = Field((), description="other lags at which to score the trained model")
    solved_at: Amount | None = Field(None, description="the score that counts as solved; with 0, runs go on to the end")
    unit: Annotated[str, one_of(UNITS, "unit")] | None = Field(None, description="a text's tokens: char or word")
    horizon: Size = Field(1, description="how many steps ahead a series is forecast")

    data: File | None = Field(None, description="a file of your own")
    valid_data: File | None = Field(None, description="your own validation split")
    test_data: File | None = Field(None, description="your own test split")
    split_seed: int = Field(0, ge=0, description="fixes which examples are held out")
    kind: Annotated[str, one_of(KINDS, "kind")] | None = Field(None, description="the file's job: " + ", ".join(KINDS))
    text_column: Column | None = Field(None, description="a name, or a number from 1")
    label_column: Column | None = Field(None, description="the labels, tags or targets, or the series to forecast")
    header: bool | None = Field(None, description="whether the first row names the columns")
    decimal: Literal[".", ","] | None = Field(None, description="the decimal mark")

    code: str | None = None  # the fingerprint of a user's class
    checksum: str | None = None  # of the data when the run was planned; it is never run on any other

    @property
    def hints(self) -> Hints:
        return Hints(**{name: getattr(self, name) for name in Hints.__annotations__})


def reading_settings(given: Values, allowed: tuple[str, ...]) -> TaskSettings:
    """For a command that only reads a file."""
    for key in given:
        if key not in allowed:
            raise ValueError(f"{key} would do nothing: this command's only settings are {', '.join(allowed)}")
    return TaskSettings().with_fields(given)
