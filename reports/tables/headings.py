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
    return {key for key, seen in values.items() if len(seen) > 1 and key != "seed"}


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
    """How the columns were treated differently on one task. What tuning chose is no such difference."""
    networks = {
        label: column_runs for label, column_runs in runs.groupby("label") if column_runs["hidden"].notna().any()
    }
    tuned = {
        label: {
            key for _, trials in column_runs[column_runs["role"] == "trial"].groupby("length") for key in varied(trials)
        }
        for label, column_runs in networks.items()
    }
    phrases = defaultdict(list)
    for key, plain in SHARED.items():
        if key == "steps" and all(
            "tokens_per_parameter" in column_runs["settings"].iloc[0] for column_runs in networks.values()
        ):
            continue
        values = {
            label: sorted(
                {s.get(key, plain) for s in column_runs.loc[column_runs["role"] == "final", "settings"]} - {None}
            )
            for label, column_runs in networks.items()
            if key not in tuned[label]
            and not (key == "length" and has_lags)
            and not (key == "embedding" and _tied(column_runs))
        }
        if len({tuple(seen) for seen in values.values() if seen}) > 1 or (
            key == "vectors" and not all(values.values())
        ):
            for label, seen in values.items():
                if seen not in ([], [plain]) and key not in label.lower():
                    phrases[label].append(_phrase(key, seen))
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
