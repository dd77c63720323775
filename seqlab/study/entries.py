"""From a task's table and the architectures' to entries: what each architecture will run on each row."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from seqlab.architectures import find_architecture
from seqlab.architectures.base import Architecture
from seqlab.datasets import SyntheticTask
from seqlab.errors import InputError
from seqlab.options import Values
from seqlab.own.files import find_class, is_own
from seqlab.reports.results import Point, Published, row_name
from seqlab.settings.resolve import overlay, resolve, why_unused, without
from seqlab.settings.resolved import Settings
from seqlab.settings.task import TaskSettings
from seqlab.settings.task_loading import find_task, load_task
from seqlab.study.file import MOST_POINTS, PLANNING_KEYS, ArchitectureTable, Scope, Study, TaskTable
from seqlab.system.data_files import changed_file

DEFAULT_TRIALS, DEFAULT_TRIALS_WITH_LAG = 5, 8  # the budget for tuning, in full runs
COLUMN = 2  # the place of an architecture's table among the layers: study, task, architecture, --set
NOWHERE = -1  # the place of a key that no layer has

type Layers = list[dict[str, Any]]


class Choices(NamedTuple):
    """What tuning may choose from, at one lag."""

    settings: list[Settings]  # the trials of a `search`; or else one for each initialisation that is open
    listed: bool  # whether they are a `search`, to be run just as they are
    rate_is_open: bool
    trials: int  # the budget, in full runs; 0 if there is nothing to choose
    second_seed: int = 0  # on which to confirm a choice; it scores nothing either

    def with_seeds(self, first: int, second: int) -> "Choices":
        return self._replace(settings=[settings.but(seed=first) for settings in self.settings], second_seed=second)


@dataclass(frozen=True)
class Entry:
    """One architecture on one row: a task, at one point of any sweep."""

    label: str
    task: str  # its label
    variant: str
    point: Point
    lags: list[Choices]  # shortest first
    usual: Settings  # with the architecture's usual initialisation
    published: tuple[Published, ...] = ()
    pass_mark: float | None = None

    @property
    def row(self) -> str:
        return row_name(self.task, self.variant, self.point)

    @property
    def first(self) -> Settings:
        return self.lags[0].settings[0]

    @property
    def has_lag(self) -> bool:
        return self.first.load_task().threshold is not None


class Column(NamedTuple):
    table: ArchitectureTable
    architecture: Architecture

    @property
    def label(self) -> str:
        return self.table.label or self.architecture.label


class Swept(NamedTuple):
    """In a layer, it stands for whichever value a point has."""

    values: list[Any]


class TaskPlanner:
    def __init__(self, study: Study, table: TaskTable, columns: list[Column]) -> None:
        self.study, self.table, self.columns = study, table, columns
        self.own_task = {}
        shared = overlay(*(scope.settings for scope in (study, table, study.overrides)))
        if shared.get("task") is not None and is_own(shared["task"]):  # its file is read once
            what = "subclass of SyntheticTask"
            self.own_task = {"task": find_class(shared["task"], lambda make: issubclass(make, SyntheticTask), what)}
        swept = {key: values[0] for scope in (study, table, study.overrides) for key, values in scope.sweep.items()}
        self.task_settings = find_task(swept | shared | self.own_task)
        self.task = load_task(self.task_settings)

    def scopes(self, column: Column) -> list[Scope]:
        return [self.study, self.table, column.table, self.study.overrides]

    def entries(self) -> list[Entry]:
        for column in self.columns:
            self._check_one_task(column)
        axes = self._axes()
        entries = list(self._at_every_point(axes))
        # A sweep of a setting that nothing on this task owns leaves the task as it was.
        owned = {key: values for key, values in axes.items() if reason_unused(key, entries, list(axes)) is None}
        entries = entries if owned == axes else list(self._at_every_point(owned))
        for _, row in itertools.groupby(entries, lambda entry: entry.point):
            if len({s.task.checksum for entry in row for choices in entry.lags for s in choices.settings}) > 1:
                raise changed_file(self.task.name)
        return entries

    def _check_one_task(self, column: Column) -> None:
        """What the task is must be the same for every column, and for every trial."""
        keys = [*TaskSettings.descriptions(), *self.task_settings.argument_values(), *PLANNING_KEYS[1:]]
        for key in keys:
            if any(key in scope.searched for scope in self.scopes(column)):
                raise InputError(f"{key} cannot be searched: trials would not be comparable; sweep it instead")
            # On a text, `length` only says how training cuts it up. All are scored on the same stream.
            if key in (*column.table.settings, *column.table.sweep) and (key, self.task.kind) != ("length", "text"):
                raise InputError(
                    f"{key} cannot be set for {column.label} alone, or the columns of a row would not be comparable; "
                    "put it at the top or in the task's table"
                )

    def _layers(self, column: Column) -> Layers:
        layers = [
            scope.layer() | {key: Swept(values) for key, values in scope.sweep.items()} for scope in self.scopes(column)
        ]
        if self.task.threshold is None:
            layers = [without(layer, ["lengths"]) for layer in layers]
        layers[-1] |= {"arch": column.architecture, **self.own_task}
        return layers

    def _swept(self, column: Column) -> dict[str, list[Any]]:
        return {key: value.values for key, value in overlay(*self._layers(column)).items() if isinstance(value, Swept)}

    def _axes(self) -> dict[str, list[Any]]:
        axes: dict[str, list[Any]] = {}
        for column in self.columns:
            for key, values in self._swept(column).items():
                axes[key] = list(dict.fromkeys([*axes.get(key, ()), *values]))
        return axes

    def _at_every_point(self, axes: dict[str, list[Any]]) -> Iterator[Entry]:
        points = list(itertools.islice(itertools.product(*axes.values()), MOST_POINTS + 1))
        if len(points) > MOST_POINTS:
            raise InputError(f"a sweep can have {MOST_POINTS:,} points at most")
        for values in points:
            point = dict(zip(axes, values))
            for column in self.columns:
                if all(point[key] in values for key, values in self._swept(column).items() if key in point):
                    yield self._entry(column, point)

    def _at(self, column: Column, point: Values) -> Layers:
        def value_of(key: str, value: Any) -> Any:
            return point.get(key, value.values[0]) if isinstance(value, Swept) else value

        return [{key: value_of(key, value) for key, value in layer.items()} for layer in self._layers(column)]

    def _entry(self, column: Column, point: Values) -> Entry:
        lengths = overlay(*self._at(column, point)).get("lengths")
        lags = [{"length": length} for length in sorted(set(lengths))] if lengths else [{}]
        layers = [self._with_budget(column, point, lag) for lag in lags]
        choices = [self._choices(at_lag) for at_lag in layers]
        inits = choices[0].settings[0].architecture.initialisations()
        usual = self._resolve([*layers[0], {"init": next(iter(inits))}]) if inits else choices[0].settings[0]
        spelt_out = self.table.label or point.keys() & self.task_settings.argument_values().keys()
        return Entry(
            label=column.label,
            task=self.table.label or self.task.name,
            variant="" if spelt_out else self.task.variant,
            point=tuple(point.items()),
            lags=choices,
            usual=usual,
            published=self.table.published,
            pass_mark=self.table.pass_mark,
        )

    def _resolve(self, layers: Layers) -> Settings:
        return resolve([without(layer, PLANNING_KEYS) for layer in layers])

    def _choices(self, layers: Layers) -> Choices:
        given = overlay(*layers)
        if search := given.get("search"):
            at = _highest_with(layers, "search")
            trials = [self._resolve([*layers[:at], layers[at] | trial, *layers[at + 1 :]]) for trial in search]
            distinct = list(dict.fromkeys(trials))
            return Choices(distinct, listed=True, rate_is_open=False, trials=len(distinct) if len(distinct) > 1 else 0)

        untuned = self._resolve(layers)
        budget = given.get("trials", DEFAULT_TRIALS_WITH_LAG if self.task.threshold else DEFAULT_TRIALS)
        if budget == 1 or not untuned.architecture.is_network:
            return Choices([untuned], listed=False, rate_is_open=False, trials=0)
        inits = [] if "init" in given or "init" in untuned.unused else untuned.architecture.distinct_initialisations()
        starts = [self._resolve([{"init": init}, *layers]) for init in inits] or [untuned]
        rate_is_open = "learning_rate" not in given
        if not rate_is_open and len(starts) == 1:
            budget = 0  # nothing is left to choose
        return Choices(starts, listed=False, rate_is_open=rate_is_open, trials=budget)

    def _with_budget(self, column: Column, point: Values, lag: Values) -> Layers:
        """With `size_of`, `hidden` is the width of that architecture alone, and sets everyone's `params`."""
        layers = self._at(column, point)
        shared = [{} if place == COLUMN else layer for place, layer in enumerate(layers)]
        if not (name := overlay(*shared).get("size_of")):
            return [*layers, dict(lag)]
        search_layer = _highest_with(layers, "search")
        if search_layer not in (NOWHERE, COLUMN) and {"hidden", "params"} & set(
            self.scopes(column)[search_layer].searched
        ):
            raise InputError("a search over the size and size_of contradict each other; give one")

        size_of_layer = _highest_with(shared, "size_of")
        sizes = set()
        for reference in self._references(name):
            given = self._at(reference, point)
            overruled = [without(layer, ["params"]) for layer in given[:size_of_layer]]
            settings = self._resolve([*overruled, *given[size_of_layer:], dict(lag)])
            if not settings.architecture.is_network:
                raise InputError(f"size_of needs a network, and {name} is fitted by counting")
            sizes.add(settings.architecture.empty_model(settings.load_task(), "numpy").size)
        if len(sizes) > 1:
            raise InputError(f"the study has {name} in several sizes; give size_of the label of one")

        budget_layer = max(size_of_layer, _highest_with(shared, "hidden"))
        layers = [
            without(layer, ["size_of"] if place == COLUMN else ["size_of", "hidden"])
            for place, layer in enumerate(layers)
        ]
        layers[budget_layer]["params"] = sizes.pop()
        return [*layers, dict(lag)]

    def _references(self, name: str) -> list[Column]:
        named = [column for column in self.columns if column.table.label == name]
        named = named or [
            c for c in self.columns if name.lower() == c.architecture.name or name == c.table.settings["arch"]
        ]
        return named or [Column(ArchitectureTable(), find_architecture(name))]


def _highest_with(layers: Layers, key: str) -> int:
    """The place of the highest layer that has the key."""
    return max((place for place, layer in enumerate(layers) if key in layer), default=NOWHERE)


def reason_unused(key: str, entries: list[Entry], other_keys: list[str]) -> str | None:
    """None if any run of these entries uses the setting."""
    runs = [settings for entry in entries for settings in entry.lags[0].settings]
    owners = [owner for settings in runs for owner in (settings.task, settings.architecture)]
    names = [*other_keys, *(name for owner in owners for name in owner.argument_values())]
    reasons = []
    for settings in runs:
        if (reason := why_unused(key, settings, names)) is None:
            return None
        reasons.append(reason)
    return reasons[0]
