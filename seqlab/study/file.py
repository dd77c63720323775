"""The study file: which architectures, on which tasks, with what budget."""

import hashlib
import itertools
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from seqlab.arch.checks import known
from seqlab.datasets import Forecasting
from seqlab.datasets.readers.files import read_text
from seqlab.errors import InputError
from seqlab.learners.training import Training
from seqlab.options import FILES, Amount, Frozen, Size, Values, one_line_errors, one_of
from seqlab.own.files import names_a_file
from seqlab.reports.formats.mathematics import check_formulas
from seqlab.reports.results import Published
from seqlab.settings.resolve import overlay, rivals_of, without
from seqlab.settings.task_loading import find_task, load_task

LADDERS = ("all", "climb", "search")
CLASS_KEYS = ("architectures", "tasks", "arch", "task", "size_of", "mixers")  # which may name a class of the user's
SEED_KEYS = {"seeds", "rounds", "extra"}  # `--set` of one replaces the others, but `extra` keeps `rounds`
PLANNING_KEYS = ("search", "trials", "lengths", "size_of")
MOST_TRIALS = MOST_SEEDS = 10_000
USUAL_SEEDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 4, 10
TUNING_SEEDS = 500_000  # they begin here, far from those that score
MOST_STEPS = 20_000  # that a comparison on a user's data chooses by itself
MOST_POINTS = 1000  # of a sweep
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


Sweep = dict[str, Annotated[list[bool | int | float | str], Field(min_length=2, max_length=MOST_POINTS)]]


class Scope(Frozen):
    """Part of a study. Any other key is a setting, and holds for every run in that part that owns it."""

    settings: dict[str, Any] = {}
    search: Search = None
    sweep: Sweep = {}

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        fields = {key: value for key, value in values.items() if key in cls.model_fields}
        table = fields.get("settings", {})
        return fields | {"settings": table | without(values, fields) if isinstance(table, dict) else table}

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        given = [*self.layer(), *self.searched, *self.sweep]
        if "seed" in given:
            raise InputError("a study picks each run's seed; say how many with `seeds`")
        for key in ("arch", "task", "data"):
            if key in (*self.searched, *self.sweep):
                raise InputError(f"{key} cannot be searched or swept; list them in `architectures` or `tasks`")
        for key in given:
            if given.count(key) > 1:
                raise InputError(f"{key} is given, searched or swept more than once in one place; choose one")
            for rival in rivals_of(key):
                if rival in given:
                    raise InputError(f"give {key} or {rival}, not both")
        return self

    @property
    def searched(self) -> list[str]:
        return list(dict.fromkeys(key for trial in self.search or () for key in trial))

    def layer(self) -> dict[str, Any]:
        """Its settings, with the keys that say how its runs are planned."""
        planning = {key: getattr(self, key, None) for key in PLANNING_KEYS}
        return self.settings | {key: value for key, value in planning.items() if value is not None}

    def as_given(self) -> dict[str, Any]:
        """The table as a file would have it, with nothing that goes without saying."""
        changed = {key: value for key, value in self if value != type(self).model_fields[key].default}
        return without(changed, ["settings"]) | self.settings


class RowScope(Scope):
    """A part that covers every architecture, and so can say what must be the same for all."""

    lengths: list[Size] | None = Field(None, min_length=1)  # the lags of each task that has one
    size_of: str | None = None  # an architecture whose count of parameters is everyone's budget
    trials: Annotated[Size, Field(le=MOST_TRIALS)] | None = None  # the budget for tuning, in full runs


class LabelledScope(Scope):
    label: str | None = Field(None, min_length=1)
    math: bool = False  # whether $...$ in the label is mathematics

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if self.math:
            check_formulas(self.label or "")
        return self


class ArchitectureTable(LabelledScope):
    pass


class TaskTable(LabelledScope, RowScope):
    published: tuple[Published, ...] = ()
    pass_mark: float | None = None  # the score that the published best seeds are judged by


class Mixture(Frozen):
    """Language models by their labels. A label that is repeated stands for that model with another seed."""

    of: list[str] = Field(min_length=2)
    label: str | None = Field(None, min_length=1)

    @property
    def name(self) -> str:
        return self.label or " + ".join(self.of)


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: entry if isinstance(entry, dict | Scope) else {key: entry})


def _count_of_seeds(seeds: Any) -> Any:
    if isinstance(seeds, int) and not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    if isinstance(seeds, list) and (not seeds or any(type(seed) is not int or seed < 0 for seed in seeds)):
        raise InputError(f"seeds must be a count, or a list of whole numbers of at least 0, not {seeds}")
    return seeds


class StudyOrigin(NamedTuple):
    """The file that a study came from, by which it is told from another of the same name."""

    path: str
    checksum: str


class Study(RowScope):
    name: str = "study"
    title: str | None = None
    summary: str = ""
    notes: list[str] = []  # for the top of the report, such as how the study differs from its paper
    architectures: list[Annotated[ArchitectureTable, _named("arch")]] = Field(min_length=1)
    tasks: list[Annotated[TaskTable, _named("task")]] = Field(min_length=1)
    seeds: Annotated[int | list[int] | None, BeforeValidator(_count_of_seeds)] = None  # exactly these, if given
    rounds: Annotated[Size, Field(le=MOST_ROUNDS)] | None = None  # or else, the most rounds in which seeds are added
    extra: Amount | None = None  # the most FLOPs for the later rounds, as a share of the first one's
    first_seed: Annotated[int, Field(ge=0)] | None = None
    reference: str | None = None  # the label of the column that every other is compared with
    pilot: bool = False  # whether to score validation data only
    mixtures: list[Mixture] = []
    ladder: Annotated[str, one_of(LADDERS, "ladder")] | None = None
    speed_lengths: list[Size] = [16, 64, 256, 1024]
    speed_batch: Size | None = None  # at those lengths, if not the usual

    _overrides: RowScope = RowScope()
    _replaced: tuple[str, ...] = ()
    _source: StudyOrigin | None = None

    @property
    def overrides(self) -> RowScope:
        """What `--set` gave."""
        return self._overrides

    @property
    def replaced(self) -> tuple[str, ...]:
        """The study's own keys that `--set` gave."""
        return self._replaced

    @property
    def source(self) -> StudyOrigin | None:
        return self._source

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if self.seeds is not None and (self.rounds, self.extra) != (None, None):
            raise InputError(
                "a given `seeds` is exact, so `rounds` and `extra` would do nothing; leave out one or the other"
            )
        if isinstance(self.seeds, list) and self.first_seed is not None:
            raise InputError("first_seed would do nothing: `seeds` lists them")
        return self

    @property
    def first_seeds(self) -> list[int]:
        """The seeds of the first round."""
        if isinstance(self.seeds, list):
            return sorted(set(self.seeds))
        first = 1 if self.first_seed is None else self.first_seed
        return list(range(first, first + (self.seeds or USUAL_SEEDS)))

    @property
    def most_rounds(self) -> int:
        return 1 if self.seeds else self.rounds or USUAL_ROUNDS

    def tuning_seeds(self, first_scored: int) -> list[int]:
        """Settings are chosen with two seeds that score nothing. Other scored seeds bring other tuning seeds."""
        seeds = itertools.count(TUNING_SEEDS + 2 * first_scored)
        return list(itertools.islice((seed for seed in seeds if seed not in self.first_seeds), 2))

    def with_columns(self, architectures: Sequence[Any]) -> "Study":
        with one_line_errors():
            added = [ArchitectureTable.model_validate(a if isinstance(a, dict) else {"arch": a}) for a in architectures]
        return self.but(architectures=[*self.architectures, *added])

    def overridden(self, given: Values) -> "Study":
        """With keys and settings that win over all the file's."""
        keys = {key: given[key] for key in given if key in Study.model_fields and key not in RowScope.model_fields}
        with one_line_errors():
            either = dict.fromkeys(SEED_KEYS) if keys.keys() & SEED_KEYS else {}
            either |= {"rounds": self.rounds} if keys.keys() & SEED_KEYS == {"extra"} else {}
            study = Study.model_validate(dict(self) | either | keys)
            study._overrides = RowScope.model_validate(overlay(self._overrides.as_given(), without(given, keys)))
        study._replaced = (*self._replaced, *keys)
        study._source = self._source
        return study


def load_study(source: str | Path | Values) -> Study:
    """`source` is a built-in study's name, a TOML file, or its contents. A file's paths are relative to it."""
    if isinstance(source, Mapping):
        with one_line_errors():
            return Study.model_validate(dict(source))
    path = Path(source)
    built_in = str(source) in STUDIES or (not path.suffix and len(path.parts) == 1 and not path.is_file())
    text = STUDIES[known(str(source), STUDIES, "study")].read_text("utf-8") if built_in else read_text(path)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}") from None
    with one_line_errors(f"{source}: "):
        if not isinstance(values.get("set", {}), dict):
            raise InputError("`set` must be a table of settings")
        values = {"name": path.stem} | _with_paths(values, path.parent)
        study = Study.model_validate(without(values, ["set"])).overridden(values.get("set", {}))
    study._source = StudyOrigin("" if built_in else str(path), hashlib.sha256(text.encode()).hexdigest())
    return study


def _with_paths(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_paths(part, folder, name) for name, part in value.items()}
    if isinstance(value, list):
        return [_with_paths(part, folder, key) for part in value]
    is_class = key in CLASS_KEYS and names_a_file(value)
    return str(folder / Path(value).expanduser()) if is_class or (key in FILES and isinstance(value, str)) else value


def study_of_data(path: Path, given: Values) -> Study:
    """The comparison that suits a user's file."""
    if "tasks" in given:
        raise InputError("give a data file or `tasks`, not both")
    task = load_task(find_task({**given, "data": path}))
    template = tomllib.loads(Path(__file__).with_name("for_data.toml").read_text("utf-8"))[task.profiles[-1]]
    table = template["tasks"][0]
    with one_line_errors():
        said = RowScope.model_validate(dict(given))
    if "hidden" in (*said.settings, *said.searched, *said.sweep):
        del table["size_of"]  # the user did not ask for it, so `hidden` means every architecture's
    table["data"] = str(path)
    if passes := table.pop("passes", 0):
        table["steps"] = min(MOST_STEPS, max(table["steps"], passes * (task.epoch_steps(Training().batch) or 0)))
    if isinstance(task, Forecasting) and "length" not in (*said.settings, *said.sweep):
        table["length"] = task.fitting_window()
    study = Study.model_validate(
        template | {"seeds": USUAL_SEEDS, "name": task.name, "title": f"Architectures compared on {task.name}"}
    )
    study._source = StudyOrigin(str(path), str(task.checksum))
    return study
