"""The study file: which architectures, on which tasks, with what budget."""

import itertools
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from seqlab.arch.checks import known
from seqlab.datasets.files import read_text
from seqlab.defaults import RIVALS, overlay
from seqlab.plugins import names_a_file
from seqlab.reports.results import Published
from seqlab.settings import TASK_KEYS, Checked, Settings, Size, one_line_errors, one_of
from seqlab.tasks import load_task

LADDERS = ("all", "climb", "search")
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
                Settings.model_validate(values | {"arch": "", "task": None})  # those two may be classes
        for key in ("arch", *TASK_KEYS):
            if any(key in trial for trial in self.search or ()):
                raise ValueError(f"{key} cannot be searched: trials would not be comparable")
        return self


class Architecture(Scope):
    label: str | None = Field(None, min_length=1)


class StudyTask(Scope):
    label: str | None = Field(None, min_length=1)
    lengths: list[Size] | None = Field(None, min_length=1)
    size_of: str | None = None  # an architecture whose parameter count on this task is the budget
    published: tuple[Published, ...] = ()


class Mixture(Checked):
    """Language models by their labels. A label that is repeated stands for that model with another seed."""

    of: list[str] = Field(min_length=2)
    label: str | None = Field(None, min_length=1)

    @property
    def name(self) -> str:
        return self.label or " + ".join(self.of)


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: entry if isinstance(entry, dict | Scope) else {key: entry})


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
    size_of: str | None = None
    mixtures: list[Mixture] = []
    trials: Size | None = None  # how many of the default trials to run, if not all
    ladder: Annotated[str, one_of(LADDERS, "ladder")] = "all"
    speed_lengths: list[Size] = [16, 64, 256, 1024]
    speed_batch: Size | None = None  # at those lengths, if not the usual

    @property
    def tuning_seed(self) -> int:
        """Settings are chosen with a seed that scores nothing."""
        return next(seed for seed in itertools.count() if seed not in self.seeds)

    def overridden(self, given: dict[str, Any]) -> "Study":
        """With keys and settings that win over all the file's."""
        keys = {key: value for key, value in given.items() if key in Study.model_fields}
        values = {
            key: str(value) if isinstance(value, Path) else value for key, value in given.items() if key not in keys
        }
        with one_line_errors():
            Scope(**values)
            study = Study.model_validate(dict(self) | ({"lengths": None} if "length" in values else {}) | keys)
        replaced = {*values, *(RIVALS[key] for key in values if key in RIVALS)}
        architectures = [
            entry.but(settings={key: value for key, value in entry.settings.items() if key not in replaced})
            for entry in study.architectures
        ]
        lone = {"lengths": None} if "length" in values or "lengths" in keys else {}
        tasks = [task.but(settings=overlay(task.settings, values), **lone) for task in study.tasks]
        return study.but(architectures=architectures, tasks=tasks)


def load_study(source: str | Path | Mapping[str, Any]) -> Study:
    """`source` is a built-in study's name, a TOML file, or its contents. A file's paths are relative to it."""
    if isinstance(source, Mapping):
        with one_line_errors():
            return Study.model_validate(dict(source))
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
        study = Study.model_validate({"name": path.stem} | values)
    for scope in (study, *study.tasks, *study.architectures):
        for key, value in scope.settings.items():
            if key in Settings.FILES or (key in ("arch", "task") and names_a_file(value)):
                scope.settings[key] = str(path.parent / Path(value).expanduser())
    return study


def study_of_data(path: Path, settings: dict[str, Any]) -> Study:
    """The comparison that suits a user's file."""
    with one_line_errors():
        reading = {key: value for key, value in settings.items() if key in TASK_KEYS}
        profile = load_task(Settings.model_validate(reading | {"arch": "lstm", "data": path})).profiles[-1]
    template = tomllib.loads(Path(__file__).with_name("for_data.toml").read_text("utf-8"))[profile]
    template["tasks"][0]["data"] = str(path)
    return Study.model_validate(template | {"name": path.name, "title": f"Architectures compared on {path.name}"})
