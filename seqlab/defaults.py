"""Fill in what was left unsaid, from `defaults.toml`."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, TypeAlias

from seqlab.models import DEEP_RNNS, bytes_needed, check_suits, is_counted, make_cell, sized
from seqlab.plugins import resolve
from seqlab.settings import Settings, one_line_errors
from seqlab.tasks import load_task

Values: TypeAlias = Mapping[str, Any]  # some of a run's settings

TABLES = tomllib.loads(files("seqlab").joinpath("defaults.toml").read_text("utf-8"))
RIVALS = {"hidden": "params", "params": "hidden", "steps": "epochs", "epochs": "steps"}  # two ways to say one thing
RATE_FACTORS = (1, 0.5, 0.25, 2)  # tried on the default learning rate where the initialisation is given


def overlay(*layers: Values) -> dict[str, Any]:
    """Later layers win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, rival in RIVALS.items():
            if key in layer:
                if rival in layer:
                    raise ValueError(f"give {key} or {rival}, not both")
                merged.pop(rival, None)
        merged |= layer
    return merged


def _defaults(given: Values) -> tuple[dict[str, Any], list[Values]]:
    with one_line_errors():
        settings = Settings(**given)
    if is_counted(settings):
        return {}, [{}]
    cell = make_cell(settings)
    family = ["deep-rnn"] * (settings.arch in DEEP_RNNS) if cell is None else ["gated" if cell.forget_gate else "rnn"]
    families = [*family, settings.arch]
    layers = []
    for profile in (*load_task(settings).profiles, settings.task or ""):
        table = TABLES.get(profile, {})
        layers.append({key: value for key, value in table.items() if not isinstance(value, dict)})
        layers += [table.get(family, {}) for family in families]
    merged = overlay(*layers)
    if given.get("classes"):
        merged.pop("tied", None)
    return merged, merged.pop("trials", [{}])


def default_trials(given: Values) -> list[Values]:
    """What to try, best guess first. Settings that were given are not searched."""
    _, trials = _defaults(given)
    fixed = {key: value for key, value in given.items() if key in ("init", "activation")}
    if "learning_rate" not in trials[0]:
        return trials
    if fixed:
        alike = [trial for trial in trials if all(trial.get(key, "tanh") == fixed[key] for key in fixed)]
        first = alike[0] if alike else {"learning_rate": trials[0]["learning_rate"]}
        trials = [{**first, "learning_rate": first["learning_rate"] * factor} for factor in RATE_FACTORS]
    return trials[:1] if "learning_rate" in given else trials


def complete(given: Values) -> Settings:
    """Settings that are known to make a model that suits the task and fits in memory."""
    given = resolve(given)
    with one_line_errors():
        settings = Settings(**overlay(_defaults(given)[0], default_trials(given)[0], given))
    task = load_task(settings)
    check_suits(settings, task)
    settings = sized(settings, task).but(length=task.length)
    if settings.epochs:
        if (epoch := task.epoch_steps(settings.batch)) is None:
            raise ValueError(f"{task.name} draws new examples for ever, so it has no epochs; give steps")
        settings = settings.but(steps=settings.epochs * epoch, check_every=settings.check_every or epoch)
    for tested in (task, *(load_task(settings.but(length=length)) for length in settings.test_lengths)):
        bytes_needed(settings, tested)
    return settings
