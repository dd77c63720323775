"""The study file: which architectures, on which tasks, with what budget."""

import itertools
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from seqlab.arch.checks import known
from seqlab.datasets.files import read_text
from seqlab.datasets.readers import Hints
from seqlab.defaults import overlay
from seqlab.settings import Checked, Settings, Size, one_line_errors, one_of

LADDERS = ("all", "climb")
TASK_KEYS: tuple[str, ...] = (
    "arch",
    "task",
    "length",
    "unit",
    "symbols",
    "horizon",
    "data",
    "valid_data",
    "test_data",
    "split_seed",
)
TASK_KEYS += tuple(Hints.__annotations__)
MOST_TRIALS = MOST_SEEDS = 10_000
STUDIES = {Path(file.name).stem: file for file in sorted(files("seqlab").joinpath("studies").iterdir(), key=str)}


def _trials(search: Any) -> Any:
    """A grid is a table of lists, and stands for every combination."""
    if not isinstance(search, dict):
        return search
    axes = [values if isinstance(values, list) else [values] for values in search.values()]
    grid = list(itertools.islice(itertools.product(*axes), MOST_TRIALS + 1))
    return [dict(zip(search, values)) for values in grid]


Trials = Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MOST_TRIALS)]
Search = Annotated[Trials | None, BeforeValidator(_trials)]


class Scope(Checked):
    """Part of a study. Any setting of a run may stand among its keys, and holds for every run in that part."""

    settings: dict[str, Any] = {}
    search: Search = None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        keys = [key for key in (*cls.model_fields, *Settings.model_fields) if key != "seed"]
        for key in values.keys() - {"seed"}:  # which has a message of its own
            known(key, keys, "key")
        own = {key: value for key, value in values.items() if key in cls.model_fields}
        loose = {key: value for key, value in values.items() if key not in own}
        table = own.get("settings", {})
        return own | {"settings": table | loose if isinstance(table, dict) else table}

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        for values in (self.settings, *(self.search or ())):
            if "seed" in values:
                raise ValueError("a study picks each run's seed; say how many with `seeds`")
            with one_line_errors():
                Settings(**{"arch": "lstm"} | values)
        for key in TASK_KEYS:
            if any(key in trial for trial in self.search or ()):
                raise ValueError(f"{key} cannot be searched: trials would not be comparable")
        return self


class Architecture(Scope):
    label: str | None = Field(None, min_length=1)


class StudyTask(Scope):
    label: str | None = Field(None, min_length=1)
    lengths: list[Size] | None = Field(None, min_length=1)


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: {key: entry} if isinstance(entry, str) else entry)


def _seed_list(seeds: Any) -> Any:
    if not isinstance(seeds, int):
        return seeds
    if not 1 <= seeds <= MOST_SEEDS:
        raise ValueError(f"seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    return list(range(1, seeds + 1))


class Study(Scope):
    name: str = "study"
    title: str | None = None
    summary: str = ""
    architectures: list[Annotated[Architecture, _named("arch")]] = Field(min_length=1)
    tasks: list[Annotated[StudyTask, _named("task")]] = Field(min_length=1)
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(_seed_list), Field(min_length=1)] = [1, 2, 3]
    lengths: list[Size] | None = Field(None, min_length=1)  # for every task that has none of its own
    ladder: Annotated[str, one_of(LADDERS, "ladder")] = "all"
    speed_lengths: list[Size] = [16, 64, 256, 1024]

    @property
    def tuning_seed(self) -> int:
        """Settings are chosen with a seed that scores nothing."""
        return next(seed for seed in itertools.count() if seed not in self.seeds)

    def overridden(self, settings: dict[str, Any]) -> Self:
        """With settings, or a number of `seeds`, that win over the file's."""
        values = {key: value for key, value in settings.items() if key != "seeds"}
        lone = {"lengths": None} if "length" in values else {}
        with one_line_errors():
            Scope(**values)
            seeds = Study(
                architectures=self.architectures, tasks=self.tasks, seeds=settings.get("seeds", self.seeds)
            ).seeds
        architectures = [entry.but(settings=overlay(entry.settings, values)) for entry in self.architectures]
        return self.but(
            architectures=architectures, tasks=[task.but(**lone) for task in self.tasks], seeds=seeds, **lone
        )


def load_study(source: str | Path) -> Study:
    """`source` is a built-in study's name or a TOML file. Data files are found relative to that file."""
    path = Path(source)
    if str(source) in STUDIES or (not path.suffix and len(path.parts) == 1 and not path.is_file()):
        text = STUDIES[known(str(source), STUDIES, "study")].read_text("utf-8")
    else:
        text = read_text(path)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{source} is not valid TOML: {error}") from None
    with one_line_errors(f"{source}: "):
        study = Study(**{"name": path.stem} | values)
    for scope in (study, *study.tasks, *study.architectures):
        for key in Settings.FILES & scope.settings.keys():
            scope.settings[key] = str(path.parent / Path(scope.settings[key]).expanduser())
    return study


def study_of_data(path: Path, settings: dict[str, Any]) -> Study:
    """The default study's comparison on text, on a user's file."""
    default = load_study("default")
    budget = {key: value for key, value in default.tasks[-1].settings.items() if key != "task"}
    if settings.get("unit") == "word":
        budget["params"] = 2_000_000
    task = StudyTask(settings=budget | {"data": str(path)})
    return default.but(name=path.name, title=f"Architectures compared on {path.name}", tasks=[task])
