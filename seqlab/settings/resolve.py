"""From what a user said, in any number of places, to one run's settings. Precedence is decided here alone."""

import tomllib
from collections.abc import Collection, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from seqlab.arch.checks import known
from seqlab.architectures import ARCHITECTURES, find_architecture
from seqlab.architectures.base import Architecture
from seqlab.datasets import Task
from seqlab.errors import InputError
from seqlab.learners.training import Training
from seqlab.options import Values
from seqlab.reports.text import listed
from seqlab.settings.resolved import Settings
from seqlab.settings.task import TaskSettings
from seqlab.settings.task_loading import TASK_ARGUMENTS, find_task, load_task, unused_by_task

TASK_DEFAULTS = tomllib.loads(Path(__file__).with_name("defaults.toml").read_text("utf-8"))
# By architecture and task: what a built-in study chose. `docs/write_results.py` writes it from the studies' records.
RECORDED_CHOICES = tomllib.loads(Path(__file__).with_name("recorded.toml").read_text("utf-8"))
# Ways to say one thing. A higher layer's replaces a lower layer's.
RIVALS = (
    ("hidden", "params"),
    ("steps", "epochs"),
    ("steps", "tokens_per_parameter"),
    ("epochs", "tokens_per_parameter"),
    ("length", "lengths"),
    ("size_of", "params"),
    ("search", "trials"),
    ("state", "key_size"),
)
# Chosen on validation data: see docs/reference/fairness.md. A cooldown, which can branch, stands in for a cosine.
STUDY_RECIPE = {"optimiser": "muon", "warmup": 0.02}
TUNED = ("init", "learning_rate")


def rivals_of(key: str) -> list[str]:
    return [other for pair in RIVALS if key in pair for other in pair if other != key]


def overlay(*layers: Values) -> dict[str, Any]:
    """Later layers win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key in layer:
            for rival in rivals_of(key):
                if rival in layer:
                    raise InputError(f"give {key} or {rival}, not both")
                merged.pop(rival, None)
        merged |= layer
    return merged


def without(values: Values, keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}


def resolve(layers: Sequence[Values], alone: bool = False) -> Settings:
    """`layers` are what the user gave, lowest first. Each setting reaches its owner, and one without is passed over.

    Below them lie the defaults. In a study those are the same for every architecture that shares a setting; a run
    that is `alone` also gets what suits its architecture best.
    """
    given = overlay(*layers)
    if "arch" not in given:
        raise InputError("give an architecture; see `seqlab list`")
    architecture = find_architecture(given["arch"]).with_arguments(given)
    task_settings = find_task(given)
    task = load_task(task_settings)
    architecture.check_job(task)

    unused = unused_by_task(task_settings, task) | Training.unused(task) | architecture.unused_on(task)
    layers = [without(layer, unused) for layer in layers]
    defaults = without(_defaults(architecture, task, overlay(*layers).get("init"), alone), unused)
    values = overlay(defaults, *layers)

    unset = TaskSettings().field_values()
    task_settings = task_settings.but(**{key: unset[key] for key in unused if key in unset})
    task_settings = task_settings.with_fields(without(values, ["task"])).but(checksum=task.checksum)
    task = load_task(task_settings)

    suiting_the_init = architecture.initialisations().get(str(values.get("init")).lower(), {})
    if suiting := {**architecture.arguments_for(task), **suiting_the_init}:
        architecture = architecture.with_arguments({**suiting, **given})
    asked = architecture.with_fields(values)
    unused |= asked.unused_as_set()
    asked = architecture.with_fields(without(values, unused))
    architecture = asked.completed(asked.view(task))
    unused |= architecture.overruled(without(overlay(*layers), unused))

    training = Training().with_fields(values)
    if training.tokens_per_parameter and architecture.is_network:
        tokens = training.tokens_per_parameter * architecture.empty_model(task, "numpy").size
        training = training.but(steps=max(1, round(tokens / task.largest_batch(training.batch).tokens)))
    training = training.completed(task)
    settings = Settings(task_settings, architecture, training, _seed(given), unused)
    _check_unambiguous(settings, given)
    settings.bytes_needed()
    return settings


def complete(given: Values) -> Settings:
    """The settings of a run by itself. Everything that is given must be used."""
    settings = resolve([given], alone=True)
    for key in given:
        if reason := why_unused(key, settings):
            raise InputError(f"{key} would do nothing: {reason}")
    return settings


def _defaults(architecture: Architecture, task: Task, init: Any, alone: bool) -> dict[str, Any]:
    layers = []
    for profile in task.profiles:
        suggested = architecture.suggested_for(profile, alone)
        if not alone:
            suggested = {key: suggested[key] for key in TUNED if key in suggested}
        layers += [TASK_DEFAULTS.get(profile, {}), architecture.defaults_for(profile), suggested]
    if alone and task.built_in:
        layers.append(RECORDED_CHOICES.get(architecture.name, {}).get(task.name, {}))
    defaults = overlay(*layers)
    if not alone:
        defaults |= STUDY_RECIPE | ({"schedule": "cooldown"} if defaults.get("schedule") == "cosine" else {})
    return defaults | dict(architecture.initialisations().get(str(init or defaults.get("init")).lower(), {}))


def _seed(given: Values) -> int:
    seed = given.get("seed", 0)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}")
    return int(seed)


def _owned(settings: Settings) -> list[str]:
    """The name of each setting that the run uses, once for each of its owners."""
    owners = settings.task, settings.architecture, settings.training
    fields = [key for owner in owners for key in owner.descriptions() if key not in settings.unused]
    return ["arch", "seed", *fields, *(argument.name for owner in owners for argument in owner.arguments)]


def _check_unambiguous(settings: Settings, given: Values) -> None:
    owned = _owned(settings)
    for owner, name in ((settings.task, settings.task.task), (settings.architecture, settings.architecture.label)):
        for key in owner.argument_values():
            if key in given and owned.count(key) > 1:
                raise InputError(f"{key} is both an argument of {name} and another setting; rename the argument")


def why_unused(key: str, settings: Settings, other_keys: Collection[str] = ()) -> str | None:
    """None if the run uses the setting. A name that is not a setting at all, nor among `other_keys`, is refused."""
    if key in (owned := _owned(settings)):
        return None
    if key in settings.unused:
        return settings.unused[key]
    if owners := [name for name, architecture in ARCHITECTURES.items() if key in architecture.setting_descriptions()]:
        if len(owners) > len(ARCHITECTURES) / 2:
            return f"{settings.architecture.name} has no such setting"
        return f"it is a setting of {listed(owners)}, not of {settings.architecture.name}"
    if owners := [name for name, arguments in TASK_ARGUMENTS.items() if key in arguments]:
        return f"it is a setting of {listed(owners)}, not of {settings.load_task().name}"
    names = dict.fromkeys([*owned, *all_settings(), *other_keys])
    known(key, [name for name in names if name == key or f"{name}s" not in other_keys], "setting")  # seeds, not seed
    return f"neither {settings.architecture.name} nor {settings.load_task().name} has such a setting"


def all_settings() -> dict[str, str]:
    """Every built-in setting, with its description."""
    described = {"arch": "an architecture, or file.py:Class", "seed": "fixes the initial weights, batches and dropout"}
    described |= TaskSettings.descriptions()
    for key in dict.fromkeys(key for arguments in TASK_ARGUMENTS.values() for key in arguments):
        described[key] = "; ".join(
            dict.fromkeys(arguments[key] for arguments in TASK_ARGUMENTS.values() if key in arguments)
        )
    for architecture in ARCHITECTURES.values():
        described |= without(architecture.setting_descriptions(), described)
    return described | Training.descriptions()
