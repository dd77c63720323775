"""The small print under a column's heading: how it was treated differently from the other columns."""

from collections import defaultdict
from typing import Any

import pandas as pd

from seqlab.reports.results import Results, setting_text
from seqlab.reports.text import listed

# Settings that mean the same for every network. Each has the value that goes without saying, if there is one.
SHARED: dict[str, Any] = {
    "layers": 1,
    "bidirectional": False,
    "ahead": 0,
    "tied": False,
    "classes": 0,
    "dropout": 0,
    "attention": False,
    "pointer": False,
    "decay": 0,
    "l1": 0,
    "l2": 0,
    "backend": "cpu",
    **dict.fromkeys(("embedding", "vectors", "readout", "beam", "length", "steps", "batch")),
    **dict.fromkeys(("optimiser", "schedule", "warmup", "momentum", "clip", "check_every")),
}


def varied(trials: pd.DataFrame) -> set[str]:
    """The settings that differ among these runs."""
    values = defaultdict(set)
    for settings in trials["settings"]:
        for key, value in settings.items():
            values[key].add(repr(value))
    return {key for key, own in values.items() if len(own) > 1 and key != "seed"}


def _phrase(key: str, values: list[Any]) -> str:
    if values == [True]:
        return key
    if len(values) > 1:
        return f"{key} {min(values)} to {max(values)}"
    return f"{values[0]} layers" if key == "layers" else setting_text(key, values[0])


def _tied(runs: pd.DataFrame) -> bool:
    """Then the embedding's size is only the hidden size again."""
    return all(settings.get("tied") for settings in runs["settings"])


def _differences(runs: pd.DataFrame, has_lags: bool) -> dict[str, list[str]]:
    """On one task. What tuning chose is no difference in treatment."""
    networks = {label: own for label, own in runs.groupby("label") if own["hidden"].notna().any()}
    tuned = {
        label: {key for _, trials in own[own["role"] == "trial"].groupby("length") for key in varied(trials)}
        for label, own in networks.items()
    }
    phrases = defaultdict(list)
    for key, plain in SHARED.items():
        if key == "steps" and all("tokens_per_parameter" in own["settings"].iloc[0] for own in networks.values()):
            continue
        values = {
            label: sorted({s.get(key, plain) for s in own.loc[own["role"] == "final", "settings"]} - {None})
            for label, own in networks.items()
            if key not in tuned[label]
            and not (key == "length" and has_lags)
            and not (key == "embedding" and _tied(own))
        }
        if len({tuple(own) for own in values.values() if own}) > 1 or (key == "vectors" and not all(values.values())):
            for label, own in values.items():
                if own not in ([], [plain]) and key not in label.lower():
                    phrases[label].append(_phrase(key, own))
    return phrases


def heading_details(results: Results) -> dict[str, str]:
    tasks = [task for task in results.one_row_a_task(results.tasks) if results.finals(task)]
    where: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        runs = results.runs[results.runs["task"] == task.name]
        for label, phrases in _differences(runs, has_lags=task.threshold is not None).items():
            for phrase in phrases:
                where[label][phrase].append(task.task)
    details = {}
    engines = results.not_ranked
    for label in results.labels:
        phrases = [p if len(names) == len(tasks) else f"{p} on {listed(names)}" for p, names in where[label].items()]
        details[label] = ", ".join([f"on {engines[label]}", *phrases] if label in engines else phrases)
    return details
